import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event

import grpc
import numpy as np
import pytest
import tensorflow as tf
import trustme
from calls import FACE, MODEL
from PIL import Image
from references import largest_difference
from tensorflow_serving.apis import prediction_service_pb2_grpc as stubs
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataResponse, SignatureDefMap
from tensorflow_serving.apis.predict_pb2 import PredictResponse

import keras_gln
from keras_gln import Client, InputError, ServerError
from keras_gln.serve.server import Server


@contextmanager
def scripted_server(*outcomes):
    """Answers each call with the next outcome. "HANG" waits for the caller to give up."""
    calls = []

    class Scripted(stubs.PredictionServiceServicer):
        def GetModelMetadata(self, request, context):  # noqa: N802
            images = {"tensor_shape": tf.TensorShape([None, 32, 32, 3]).as_proto()}
            response = GetModelMetadataResponse()
            response.metadata["signature_def"].Pack(
                SignatureDefMap(signature_def={"raw": {"inputs": {"images": images}}})
            )
            return response

        def Predict(self, request, context):  # noqa: N802
            calls.append(outcome := outcomes[min(len(calls), len(outcomes) - 1)])
            if outcome == "HANG":
                ended = Event()
                if context.add_callback(ended.set):
                    ended.wait(60)
            elif outcome != "OK":
                context.abort(grpc.StatusCode[outcome], "as scripted")
            return PredictResponse(
                outputs={"upscaled_bytes": {"string_val": [bytes(128 * 128 * 3)]}}
            )

    server = grpc.server(ThreadPoolExecutor(2))
    stubs.add_PredictionServiceServicer_to_server(Scripted(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield f"127.0.0.1:{port}", calls
    server.stop(0)


def test_more_faces_than_one_call_may_hold_come_back_in_order(server):
    levels = np.arange(260) % 256
    with Client(server.address) as client:
        faces = client.predict(FACE + levels.astype(np.uint8)[:, None, None, None], MODEL)
    np.testing.assert_array_equal(faces[:, 64, 64, 1], levels)


@pytest.mark.parametrize(
    ("mode", "size", "scale", "levels"),
    [
        ("RGB", (32, 32), 4, 1),
        ("L", (16, 16), 8, 1),
        ("RGBA", (50, 41), 4, 1),
        ("RGB", (13, 11), 8, 1),
        ("RGB", (24, 24), 8, 2),  # from the x4 model, and so rounded before it is resized
    ],
)
def test_gln_upscale_gives_the_same_result_on_a_server(
    gln, server, small, float32_upscaler, mode, size, scale, levels
):
    small.convert(mode).resize(size).save("a.png")
    assert (
        gln(
            "upscale",
            "a.png",
            "-o",
            "big.png",
            "--aligned",
            "--scale",
            scale,
            "--server",
            server.address,
        ).status
        == 0
    )
    assert largest_difference(Image.open("big.png"), float32_upscaler(scale)("a.png")) <= levels


def test_a_whole_photo_has_its_faces_done_on_the_server(gln, server, photo):
    photo.save("a.png")
    assert "3 faces" in gln("upscale", "a.png", "-o", "big.png", "--server", server.address).out
    assert largest_difference(Image.open("big.png"), keras_gln.upscale(photo)) <= 4
    assert gln(
        "upscale", "a.png", "-o", "out", "--server", server.address, "--strength", 1
    ).failed_with("-sharp")


@pytest.mark.parametrize(
    "images", [FACE[:, :16, :16], FACE[..., :1], FACE[0], FACE[:0], FACE / 255]
)
def test_the_client_never_sends_what_would_spoil_a_shared_batch(server, images):
    with Client(server.address) as client, pytest.raises(InputError, match="32, 32, 3"):
        client.predict(images, MODEL)


def test_unavailable_is_retried():
    with (
        scripted_server("UNAVAILABLE", "UNAVAILABLE", "OK") as (address, calls),
        Client(address) as client,
    ):
        assert client.predict(FACE, MODEL).shape == (1, 128, 128, 3)
    assert len(calls) == 3


@pytest.mark.parametrize(("code", "attempts"), [("UNAVAILABLE", 5), ("INVALID_ARGUMENT", 1)])
def test_retries_are_bounded(code, attempts):
    with (
        scripted_server(code) as (address, calls),
        pytest.raises(ServerError, match="as scripted") as caught,
    ):
        Client(address).predict(FACE, MODEL)
    assert (caught.value.code, len(calls)) == (code, attempts)


def test_a_call_has_a_deadline():
    with (
        scripted_server("HANG") as (address, _),
        pytest.raises(ServerError, match="did not answer in time"),
    ):
        Client(address, timeout=0.2).predict(FACE, MODEL)


def test_failures_get_one_line_that_names_the_cause(gln, server, small):
    small.save("a.png")
    upscale = ["upscale", "a.png", "-o", "out", "--aligned", "--server"]
    assert gln(*upscale, server.address, "--model", "nobody").failed_with("does not have", "nobody")
    assert gln(*upscale, server.address, "--model", MODEL, "--scale", 8).failed_with("x4 model")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert gln(*upscale, address).failed_with(address, "is down")


def test_tls(gln, root, small):
    authority = trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    issued = authority.issue_cert("127.0.0.1")
    credentials = grpc.ssl_server_credentials(
        [(issued.private_key_pem.bytes(), issued.cert_chain_pems[0].bytes())]
    )
    small.save("a.png")
    with Server(root, port=0, credentials=credentials) as server:
        upscale = ["upscale", "a.png", "-o", "out", "--aligned", "--server", server.address]
        assert gln(*upscale, "--ca", "ca.pem").status == 0
        assert gln(*upscale, "--tls").failed_with("TLS")


def test_the_example_client(server, small, tmp_path):
    small.save(tmp_path / "a.png")
    example = Path(__file__).parents[2] / "serving/example_client.py"
    subprocess.run(
        [sys.executable, example, server.address, "a.png", "big.png"], cwd=tmp_path, check=True
    )
    with Client(server.address) as client:
        assert largest_difference(Image.open(tmp_path / "big.png"), client.upscale(small)) == 0
