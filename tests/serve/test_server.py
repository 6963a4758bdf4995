"""How the embedded server lives: versions, overload, starting and stopping."""

import shutil
import signal
import subprocess
import sys
from threading import Event

import grpc
import psutil
import pytest
import tensorflow as tf
from calls import FACE, MODEL, blank, code_of, file_of, predict, request, states, wait_until
from PIL.PngImagePlugin import PngInfo
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from keras_gln import InputError
from keras_gln.serve.saved_model import Servable
from keras_gln.serve.server import Server


def test_new_versions_take_over_and_broken_ones_do_not(root):
    versions = root / MODEL
    with Server(root, port=0) as server, grpc.insecure_channel(server.address) as channel:

        def answering():
            return predict(channel, request(images=FACE)).model_spec.version.value

        shutil.copytree(versions / "1", versions / "draft").rename(versions / "2")
        wait_until(lambda: answering() == 2)

        shutil.copytree(versions / "1", versions / "draft")
        (versions / "draft/saved_model.pb").write_bytes(b"half a file")
        (versions / "draft").rename(versions / "3")
        wait_until(lambda: len(states(channel)) == 3)
        assert states(channel) == [(3, "END", True), (2, "AVAILABLE", False), (1, "END", False)]
        assert answering() == 2

        shutil.copy(versions / "1/saved_model.pb", versions / "3")
        wait_until(lambda: answering() == 3)

        versions.rename(root / ".retired")
        wait_until(lambda: code_of(answering) == "NOT_FOUND")


def test_a_broken_newest_version_is_passed_over_but_fails_the_check(gln, root):
    assert gln("serve", "--check", "--models", root).out == f"{root / MODEL / '1'} loads\n"
    broken = shutil.copytree(root / MODEL / "1", root / MODEL / "2")
    (broken / "assets.extra/tf_serving_warmup_requests").write_bytes(b"not a record at all")
    with Server(root, port=0) as server, grpc.insecure_channel(server.address) as channel:
        assert states(channel) == [(2, "END", True), (1, "AVAILABLE", False)]
    assert gln("serve", "--check", "--models", root).failed_with(broken, "would exit")


def test_the_check_fails_where_there_is_nothing_to_load(gln, tmp_path):
    assert gln("serve", "--check").failed_with("no model here")
    (tmp_path / "savedmodels/mine").mkdir(parents=True)
    assert gln("serve", "--check").failed_with("mine holds no version")


def test_overload_is_refused_while_status_still_answers(root, monkeypatch):
    with (
        Server(root, port=0, max_requests=2) as server,
        grpc.insecure_channel(server.address) as channel,
    ):
        release, run = Event(), Servable.predict
        monkeypatch.setattr(
            Servable, "predict", lambda *arguments: release.wait(60) and run(*arguments)
        )
        calls = [
            PredictionServiceStub(channel).Predict.future(request(images=FACE)) for _ in range(20)
        ]
        wait_until(lambda: sum(call.done() for call in calls) == 18)
        assert states(channel) == [(1, "AVAILABLE", False)]
        release.set()
        assert (
            sorted(call.code().name for call in calls) == ["OK"] * 2 + ["RESOURCE_EXHAUSTED"] * 18
        )


def test_a_few_bytes_cannot_ask_for_gigabytes(server):
    pixels = blank(10**6, 32, 32, 3)
    files = TensorProto(
        dtype="DT_STRING",
        tensor_shape=tf.TensorShape([10**4]).as_proto(),
        string_val=[bytes(10**5)],
    )
    with grpc.insecure_channel(server.address) as channel:
        for message in (request(images=pixels), request("encoded", image_bytes=files)):
            with pytest.raises(grpc.RpcError, match="too large"):
                predict(channel, message)


def test_compressed_text_in_a_png_is_never_inflated(server, small):
    text = PngInfo()
    text.add_text("comment", "a" * 7_000_000, zip=True)
    text.chunks *= 30
    plain, padded = (
        request("encoded", image_bytes=[file_of(small, pnginfo=info)]) for info in (None, text)
    )
    with grpc.insecure_channel(server.address) as channel:
        expected, process = predict(channel, plain), psutil.Process()
        before = peak = process.memory_info().rss
        call = PredictionServiceStub(channel).Predict.future(padded)
        while not call.done():
            peak = max(peak, process.memory_info().rss)
        assert call.result() == expected
    assert peak - before < 50e6  # the text would take 210 MB


def test_a_port_in_use_is_refused(server, root):
    with pytest.raises(InputError, match="port is taken"):
        Server(root, port=int(server.address.split(":")[1]))


def test_a_root_with_only_broken_models_is_refused(gln, tmp_path):
    (tmp_path / "savedmodels/mine/1").mkdir(parents=True)
    finished = gln("serve", "--port", 0)
    assert finished.status == 1
    assert "no model here loads" in finished.errors[-1]


def test_gln_serve_exports_the_defaults_and_finishes_its_calls_on_sigterm(tmp_path):
    program = (
        "from keras_gln.cli import export, main;"
        "export.DEFAULT_EXPORTS[:] = ['face-x4'];"  # all of them would take a minute
        "raise SystemExit(main())"
    )
    command = [sys.executable, "-c", program, "serve", "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            announcement = next(line for line in process.stdout if line.startswith("serving"))
            assert announcement.startswith("serving face-x4 on 127.0.0.1:")
            with grpc.insecure_channel(announcement.split()[-1]) as channel:
                states(channel)
                calls = [
                    PredictionServiceStub(channel).Predict.future(
                        request("raw", images=FACE.repeat(32, 0))
                    )
                    for _ in range(12)
                ]
                wait_until(lambda: any(call.done() for call in calls))
                process.send_signal(signal.SIGTERM)
                assert [call.code().name for call in calls] == ["OK"] * 12
            assert process.wait(60) == 0
        finally:
            process.kill()
