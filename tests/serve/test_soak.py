"""A few minutes of mixed traffic on both ports. Run it with `pytest -m soak -s`."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from itertools import cycle

import numpy as np
import psutil
import pytest
from calls import (
    MODEL,
    ask,
    bad_requests,
    code_of,
    file_of,
    gln_serve,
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

ROUNDS, HEADS_A_ROUND = 20, 200


class Traffic:
    """Calls, each with the outcome that it must have."""

    def __init__(self, server, channel, small, photo):
        self.server, self.channel, self.small, self.photo = server, channel, small, photo
        self.rng, self.bad = np.random.default_rng(0), cycle(bad_requests().values())
        self.large = file_of(photo.resize((1500, 1000)), "JPEG")
        self.huge = file_of(Image.new("1", (9000, 9000)))

    def round(self):
        calls = [(self.grpc(self.head_request()), "OK") for _ in range(HEADS_A_ROUND)]
        calls += [(self.grpc(next(self.bad)), "INVALID_ARGUMENT") for _ in range(25)]
        photo = file_of(self.resized(self.photo, 150, 400), "JPEG")
        calls += [
            (self.grpc(photo_message(photo, fast=True)), "OK"),
            (self.grpc(photo_message(photo, photo[:-300], fast=True)), "INVALID_ARGUMENT"),
            (self.grpc(photo_message(self.huge)), "INVALID_ARGUMENT"),
            (self.grpc(photo_message(bytes(70 * 2**20))), "INVALID_ARGUMENT"),
            (partial(self.post, photo), 200),
            (partial(self.post, self.large[:-300]), 400),
            (partial(self.post, self.huge), 413),
            *((call, None) for call in (self.cancel, self.hang_up, partial(self.hang_up, 1000))),
        ]
        return [calls[number] for number in self.rng.permutation(len(calls))]

    def resized(self, picture, least, most):
        """Sizes keep changing, since kernels cache something for each shape that they meet."""
        side = np.exp(self.rng.uniform(np.log(least), np.log(most)))
        return picture.resize(np.rint(side * self.rng.uniform(0.7, 1, 2)).astype(int).tolist())

    def head_request(self):
        head = partial(self.resized, self.small, 12, 128 if self.rng.random() < 0.1 else 48)
        signature = self.rng.choice(["serving_default", "raw", "encoded"])
        if signature == "encoded":
            return request(signature, image_bytes=[file_of(head()), file_of(head(), "JPEG")])
        return request(signature, images=np.asarray(head())[None])

    def grpc(self, message):
        return partial(code_of, predict, self.channel, message)

    def post(self, file):
        return ask(f"{self.server.url}/v1/upscale?scale=2", file).status

    def cancel(self):
        call = PredictionServiceStub(self.channel).Predict.future(photo_message(self.large))
        time.sleep(0.5)
        call.cancel()

    def hang_up(self, unsent=0):
        with closing(HTTPConnection("127.0.0.1", port_of(self.server.url))) as connection:
            length = {"Content-Length": str(len(self.large) + unsent)}
            connection.request("POST", "/v1/upscale", self.large, length)
            time.sleep(0.5)


def soak(root, small, photo, before_round=lambda number, channel: None):
    megabytes = []
    with (
        gln_serve("--models", root) as server,
        open_channel(server.address) as channel,
        ThreadPoolExecutor(8) as pool,
    ):
        traffic = Traffic(server, channel, small, photo)
        for number in range(ROUNDS):
            before_round(number, channel)
            calls, wanted = zip(*traffic.round(), strict=True)
            assert tuple(pool.map(lambda call: call(), calls)) == wanted
            wait_until(lambda: not metric(server, "gln_calls"))
            megabytes.append(round(psutil.Process(server.pid).memory_info().rss / 1e6))
        assert not metric(server, "gln_requests_total", code="INTERNAL")
    print("server memory after each round, MB:", megabytes)
    assert np.median(megabytes[-7:]) < 1.03 * max(megabytes[:10])


@pytest.mark.soak
def test_with_no_exports(no_exports, small, photo):
    soak(no_exports, small, photo)


@pytest.mark.soak
def test_with_exports_that_come_and_break(exported, tmp_path, small, photo):
    versions = shutil.copytree(exported / MODEL, tmp_path / MODEL)

    def before_round(number, channel):
        if number == 4:
            shutil.copytree(versions / "1", versions / "draft").rename(versions / "2")
        if number == 12:
            shutil.copytree(versions / "1", versions / "3", ignore=shutil.ignore_patterns("*.pb"))
        if number == ROUNDS - 1:
            wait_until(lambda: len(states(channel)) == 3)
            assert states(channel) == [(3, "END", True), (2, "AVAILABLE", False), (1, "END", False)]

    soak(tmp_path, small, photo, before_round)
