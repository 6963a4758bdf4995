"""`gln serve --backend`, in front of a second server that holds exports."""

import io
import operator
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from calls import (
    FACE,
    ask,
    file_of,
    gln_serve,
    metric,
    open_channel,
    port_of,
    served_pixels,
    wait_until,
)
from PIL import Image
from references import psnr

import keras_gln
from keras_gln import Client
from keras_gln.runtime.litert import LiteEngine
from keras_gln.serve.server import Server


def test_no_request_is_lost_when_the_backend_dies_and_returns(exported, general, tmp_path, photo):
    root = shutil.copytree(exported, tmp_path / "models")
    shutil.copytree(general, root / general.name)
    with (
        gln_serve("--models", root) as backend,
        gln_serve("--backend", backend.address) as front,
        ThreadPoolExecutor(3) as pool,
    ):
        url, file = f"{front.url}/v1/upscale?scale=2", file_of(photo)
        first = ask(url, file).body
        assert psnr(Image.open(io.BytesIO(first)), keras_gln.upscale(photo, 2, fast=True)) > 40
        for model in "face-x4", "face-x8", "photo-x4":
            assert metric(backend, "gln_requests_total", model=model, code="OK")

        answers = [pool.submit(ask, url, file) for _ in range(6)]
        wait_until(lambda: metric(backend, "gln_calls") or answers[0].done())
        backend.kill()
        backend.wait()
        answers.append(pool.submit(ask, url, file))
        assert ask(f"{front.url}/health").status == 200
        with Server(root, port=port_of(backend.address), rest_port=0):
            assert [answer.result().body == first for answer in answers] == [True] * 7


def test_the_front_runs_no_network_of_its_own(server, no_exports, photo, small, monkeypatch):
    monkeypatch.setattr(LiteEngine, "__call__", lambda *_: pytest.fail("it ran here"))
    with (
        Client(server.address) as backend,
        Server(no_exports, port=0, backend=backend) as front,
        open_channel(front.address) as channel,
    ):
        assert ask(f"{front.url}/v1/upscale", file_of(small)).status == 200
        assert (served_pixels(channel, FACE + 90) == 90).all()
        assert ask(f"{front.url}/v1/models/large-x4").status == 404
        refusal = ask(f"{front.url}/v1/upscale", file_of(photo))
        assert refusal.status == 501
        assert "photo-x4" in refusal.json["error"]


def test_every_network_of_a_background_runs_on_the_backend(presets, no_exports, photo):
    def runs():
        names = "photo-x4", "large-x4-sharp"
        return [metric(presets, "gln_requests_total", model=name) for name in names]

    before, file = runs(), file_of(photo.crop((0, 0, 220, 12)))  # which shows no face
    with Client(presets.address) as backend, Server(no_exports, port=0, backend=backend) as front:
        served = Image.open(io.BytesIO(ask(f"{front.url}/v1/upscale", file).body))
    assert psnr(served, keras_gln.upscale(file)) > 50
    assert all(map(operator.gt, runs(), before))


def test_the_backend_is_a_host_and_a_port(gln):
    assert gln("serve", "--backend", "http://127.0.0.1:8501").failed_with("HOST:PORT")
