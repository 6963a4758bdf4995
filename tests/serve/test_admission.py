"""Who waits, who is refused and what stops. Networks are held at a gate, so nothing is timed."""

import gc
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, IncompleteRead
from threading import Event
from weakref import WeakValueDictionary

import numpy as np
import pytest
from calls import (
    FACE,
    MODEL,
    ask,
    blank,
    code_of,
    file_of,
    metric,
    open_channel,
    photo_message,
    port_of,
    predict,
    request,
    states,
    wait_until,
)
from PIL import Image
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from keras_gln.pipeline.pipeline import Pipeline
from keras_gln.runtime.litert import LiteEngine
from keras_gln.serve.admission import Call
from keras_gln.serve.saved_model import ExportServable
from keras_gln.serve.server import Server

LARGE = file_of(Image.new("L", (1100, 1000)))  # 17.6 megapixels at x4


@pytest.fixture
def gate(monkeypatch):
    """Networks give blanks, and those of more than `passes` pixels wait until the gate is set."""
    gate = Event()
    gate.passes, gate.runs = 32, 0

    def enlarge(engine, low_res):
        count, height, width, channels = low_res.shape
        if height > gate.passes:
            gate.runs += 1
            gate.wait(60)
        return np.zeros(
            (count, engine.spec.scale * height, engine.spec.scale * width, channels), "f"
        )

    monkeypatch.setattr(LiteEngine, "__call__", enlarge)
    monkeypatch.setattr("keras_gln.pipeline.locate.mtcnn", lambda pixels: [])
    monkeypatch.setenv("KERAS_GLN_THREADS", "2")
    yield gate
    gate.set()


@pytest.fixture
def live_sources(monkeypatch):
    """The pictures that are read from now on, with the garbage collector off."""
    sources, read = WeakValueDictionary(), Pipeline.read
    monkeypatch.setattr(Pipeline, "read", lambda *given: sources.setdefault(object(), read(*given)))
    gc.disable()
    yield sources
    gc.enable()


def set_once_a_call_ends(event, monkeypatch):
    end = Call.end
    monkeypatch.setattr(Call, "end", lambda call: (end(call), call.model and event.set()))


def calls(server):
    return [metric(server, "gln_calls", state=state) for state in ("running", "waiting")]


def sent(channel, message):
    return PredictionServiceStub(channel).Predict.future(message)


def test_both_ports_share_one_budget_and_small_calls_pass(gate, no_exports, small):
    with (
        Server(no_exports, port=0, max_requests=2, max_megapixels=20) as server,
        open_channel(server.address) as channel,
        ThreadPoolExecutor(1) as pool,
    ):
        url = f"{server.url}/v1/upscale"
        first, second = sent(channel, photo_message(LARGE)), pool.submit(ask, url, LARGE)
        wait_until(lambda: calls(server) == [1, 1])
        refusal = ask(url, LARGE)
        assert (refusal.status, refusal.headers["Retry-After"]) == (429, "1")
        assert code_of(predict, channel, photo_message(LARGE)) == "RESOURCE_EXHAUSTED"
        assert ask(url, file_of(small)).status == 200
        assert code_of(predict, channel, request("raw", images=FACE)) == "OK"
        gate.set()
        assert (first.code().name, second.result().status) == ("OK", 200)
        assert calls(server) == [0, 0]


def test_overload_is_refused_while_status_still_answers(gate, no_exports):
    gate.passes = 0
    with (
        Server(no_exports, port=0, max_requests=2) as server,
        open_channel(server.address) as channel,
    ):
        futures = [sent(channel, request(images=FACE)) for _ in range(20)]
        wait_until(lambda: sum(each.done() for each in futures) == 18)
        assert states(channel) == [(1, "AVAILABLE", False)]
        assert ask(f"{server.url}/health").status == 200
        gate.set()
        codes = sorted(each.code().name for each in futures)
        assert codes == ["OK"] * 2 + ["RESOURCE_EXHAUSTED"] * 18


def test_uploads_share_a_limit_on_bytes(gate, no_exports, small, monkeypatch):
    monkeypatch.setattr("keras_gln.serve.admission.MAX_HELD_BYTES", 3 * 2**20)
    heavy = file_of(small.resize((80, 80))) + bytes(2 * 2**20)
    with Server(no_exports, port=0) as server, open_channel(server.address) as channel:
        url, first = f"{server.url}/v1/upscale", sent(channel, photo_message(heavy))
        wait_until(lambda: gate.runs)
        assert ask(url, heavy).status == 429
        assert ask(url, file_of(small)).status == 200
        gate.set()
        assert first.code().name == "OK"
        wait_until(lambda: ask(url, heavy).status == 200)


def test_an_answer_that_is_never_read_holds_up_others_only_for_a_while(
    gate, no_exports, monkeypatch
):
    gate.set()
    monkeypatch.setattr("keras_gln.serve.admission.MAX_HELD_BYTES", 2**20)
    monkeypatch.setattr("keras_gln.serve.http_front.PATIENCE", 1)
    with Server(no_exports, port=0) as server:
        idle = HTTPConnection("127.0.0.1", port_of(server.url), timeout=60)
        idle.request("POST", "/v1/upscale?format=bmp", LARGE)
        unread = idle.getresponse()
        assert ask(f"{server.url}/v1/upscale", LARGE).status == 200
        with pytest.raises(IncompleteRead):
            unread.read()
        idle.close()


@pytest.mark.parametrize(
    "message", [photo_message(LARGE), request("raw", images=blank(1, 1024, 1024, 3)), None]
)
def test_cancelled_work_stops_and_frees_its_memory(
    gate, presets, message, monkeypatch, live_sources
):
    set_once_a_call_ends(gate, monkeypatch)
    with open_channel(presets.address) as channel:
        if message:
            leave = sent(channel, message).cancel
        else:
            connection = HTTPConnection("127.0.0.1", port_of(presets.url), timeout=60)
            connection.request("POST", "/v1/upscale", LARGE)
            leave = connection.close
        wait_until(lambda: gate.runs)
        leave()
        wait_until(lambda: calls(presets) == [0, 0])
    assert gate.runs <= 6  # of 25 windows or more
    wait_until(lambda: not live_sources)


def test_a_cancelled_batch_stops_on_an_export_too(server, monkeypatch):
    ended, runs = Event(), []
    set_once_a_call_ends(ended, monkeypatch)
    monkeypatch.setattr(ExportServable, "run", lambda *_: (runs.append(1), ended.wait(60)))
    with open_channel(server.address) as channel:
        call = sent(channel, request("raw", {"name": MODEL}, images=blank(64, 128, 128, 3)))
        wait_until(lambda: runs)
        call.cancel()
        wait_until(lambda: calls(server) == [0, 0])
    assert runs == [1]


def test_a_call_that_is_cancelled_while_it_waits_leaves_the_queue(gate, no_exports):
    with (
        Server(no_exports, port=0, max_megapixels=20) as server,
        open_channel(server.address) as channel,
    ):
        first = sent(channel, photo_message(LARGE))
        wait_until(lambda: gate.runs)
        second = sent(channel, photo_message(LARGE))
        wait_until(lambda: calls(server) == [1, 1])
        second.cancel()
        wait_until(lambda: calls(server) == [1, 0])
        first.cancel()
        gate.set()
