import json
import pickle
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from threading import Event

import grpc
import numpy as np
import pytest
import tensorflow as tf
import trustme
from calls import FACE, MODEL, OLD_EXPORT, ask, file_of
from google.protobuf.wrappers_pb2 import BytesValue
from PIL import Image
from references import largest_difference, psnr
from tensorflow_serving.apis import prediction_service_pb2_grpc as stubs
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataResponse, SignatureDefMap
from tensorflow_serving.apis.predict_pb2 import PredictResponse

import keras_gln
from keras_gln import Client, InputError, ServerError
from keras_gln.runtime.grpc import RETRY_POLICY
from keras_gln.serve.server import Server


@pytest.fixture
def short_pauses(monkeypatch):
    """Between the client's attempts."""
    monkeypatch.setitem(RETRY_POLICY, "backoffMultiplier", 1)


class Attempts(grpc.ServerInterceptor, list):
    """Counts calls as they begin, so also those whose message is refused."""

    def intercept_service(self, continuation, details):
        self.append(details.method.rpartition("/")[-1])
        return continuation(details)


@contextmanager
def scripted_server(*outcomes, models=(MODEL,), interceptors=()):
    """Answers each call with the next outcome, and lists the models that were called.

    "HANG" waits for the caller to give up. Every model is an x4 one, whatever its name says.
    """
    calls = []
    spec = json.dumps({"scale": 4, "channels": 3, "window": 128, "margin": 8})
    signatures = {"raw": {"inputs": {"images": {}}}, "spec": {"outputs": {spec: {}}}}

    class Scripted(stubs.PredictionServiceServicer):
        def GetModelMetadata(self, request, context):  # noqa: N802
            if request.model_spec.name not in models:
                context.abort(grpc.StatusCode.NOT_FOUND, "as scripted")
            response = GetModelMetadataResponse(model_spec={"version": {"value": 7}})
            response.metadata["signature_def"].Pack(SignatureDefMap(signature_def=signatures))
            return response

        def Predict(self, request, context):  # noqa: N802
            outcome = outcomes[min(len(calls), len(outcomes) - 1)]
            calls.append(request.model_spec.name)
            if outcome == "HANG":
                ended = Event()
                if context.add_callback(ended.set):
                    ended.wait(60)
            elif outcome != "OK":
                context.abort(grpc.StatusCode[outcome], "as scripted")
            # In `tensor_content`, as a server that is told to would answer.
            blanks = [bytes(16 * image.size) for image in tf.make_ndarray(request.inputs["images"])]
            lengths = b"".join(
                BytesValue(value=each).SerializeToString()[1 : -len(each)] for each in blanks
            )
            content = {"tensor_content": lengths + b"".join(blanks)}
            return PredictResponse(outputs={"upscaled_bytes": content})

    server = grpc.server(ThreadPoolExecutor(2), interceptors=interceptors)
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
    ("mode", "size", "scale"),
    [("RGB", (32, 32), 4), ("L", (16, 16), 8), ("RGBA", (50, 41), 4), ("RGB", (13, 11), 2)],
)
def test_gln_upscale_gives_the_same_result_on_a_server(
    gln, server, head, float32_upscaler, mode, size, scale
):
    head(*size)[0].convert(mode).save("a.png")
    arguments = ["--aligned", "--scale", scale, "--server", server.address]
    assert gln("upscale", "a.png", "-o", "big.png", *arguments).status == 0
    wanted = float32_upscaler(scale, fast=True)("a.png")
    # At another scale than the model's, a server's result is clipped before it is resized.
    assert psnr(Image.open("big.png"), wanted) > 50


def test_a_whole_photo_has_its_faces_done_on_the_server(gln, server, photo):
    photo.save("a.png")
    assert "3 faces" in gln("upscale", "a.png", "-o", "big.png", "--server", server.address).out
    assert psnr(Image.open("big.png"), keras_gln.upscale(photo, fast=True)) > 50
    sharp = gln("upscale", "a.png", "-o", "out", "--server", server.address, "--strength", 1)
    assert sharp.failed_with("-sharp")


def test_the_client_needs_no_tensorflow(server, small, tmp_path):
    small.save(tmp_path / "a.png")
    program = (
        f"import sys, keras_gln; keras_gln.Client({server.address!r}).upscale('a.png');"
        "assert 'tensorflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_an_upscaler_works_in_another_process(server, small):
    with Client(server.address) as client, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        for upscaler in client.upscaler(), client.upscaler(model=MODEL):
            assert largest_difference(pool.submit(upscaler, small).result(), upscaler(small)) == 0


def test_tls_credentials_say_that_they_do_not_pickle():
    with pytest.raises(InputError, match="make a Client in each process"):
        pickle.dumps(Client("127.0.0.1:0", credentials=grpc.ssl_channel_credentials()))


LARGE = "large-x4 large-x8 large-x4-sharp large-x8-sharp"


@pytest.mark.parametrize(
    ("served", "options", "for_x4", "for_x8"),
    [
        (f"{LARGE} face-x4 face-x8", {}, "large-x4 large-x4-sharp", "large-x8 large-x8-sharp"),
        (f"{LARGE} face-x4 face-x8", {"fast": True}, "face-x4", "face-x8"),
        (LARGE, {"strength": 0}, "large-x4", "large-x8"),
        (LARGE, {"strength": 1}, "large-x4-sharp", "large-x8-sharp"),
        ("large-x4 large-x8 large-x4-sharp", {}, "large-x4", "large-x8"),
        ("large-x4 face-x4 face-x8", {}, "large-x4", "face-x8"),
        ("face-x4 face-x4-sharp", {}, "face-x4 face-x4-sharp", "face-x4 face-x4-sharp"),
    ],
)
def test_each_head_goes_to_the_best_preset_that_is_served(head, served, options, for_x4, for_x8):
    for side, wanted in ((32, for_x4), (16, for_x8)):
        with scripted_server("OK", models=served.split()) as (address, calls):
            assert Client(address).upscale(head(side, side)[0], **options).width == 4 * side
        assert sorted(calls) == wanted.split()


def test_a_server_without_presets_needs_a_models_name(small):
    with scripted_server("OK", models=["mine"]) as (address, _), Client(address) as client:
        with pytest.raises(ServerError, match=r"has none of face-x4, .*name a model"):
            client.upscale(small)
        assert client.upscale(small, model="mine").width == 128
        assert client.versions() == {"mine": 7}


def test_an_export_of_version_0_1_is_still_served_and_called(head):
    with Server(OLD_EXPORT.parent, port=0) as server, Client(server.address) as client:
        for size in (32, 32), (50, 41):
            small, _ = head(*size)
            bicubic = small.resize((4 * small.width, 4 * small.height))
            assert psnr(client.upscale(small), bicubic) > 45
        with pytest.raises(InputError, match="32, 32, 3"):
            client.predict(FACE[:, :16], MODEL)


@pytest.mark.parametrize("images", [FACE[..., :1], FACE[0], FACE[:0], FACE[:, :0], FACE / 255])
def test_the_client_sends_only_batches_of_rgb_levels(server, images):
    with Client(server.address) as client, pytest.raises(InputError, match="height, width, 3"):
        client.predict(images, MODEL)


def test_outages_and_overload_are_retried(short_pauses):
    with scripted_server("UNAVAILABLE", "RESOURCE_EXHAUSTED", "OK") as (address, calls):
        assert Client(address).predict(FACE, MODEL).shape == (1, 128, 128, 3)
    assert len(calls) == 3


@pytest.mark.parametrize(
    ("code", "attempts"), [("UNAVAILABLE", 5), ("RESOURCE_EXHAUSTED", 5), ("INVALID_ARGUMENT", 1)]
)
def test_retries_are_bounded(short_pauses, code, attempts):
    with (
        scripted_server(code) as (address, calls),
        pytest.raises(ServerError, match="as scripted") as caught,
    ):
        Client(address).predict(FACE, MODEL)
    assert (caught.value.code, len(calls)) == (code, attempts)


def test_a_message_that_is_too_large_is_not_sent_again(short_pauses):
    attempts = Attempts()
    with (
        scripted_server("OK", interceptors=[attempts]) as (address, _),
        pytest.raises(ServerError, match="larger than max") as caught,
    ):
        Client(address).predict(np.zeros((1, 5300, 5300, 3), np.uint8), MODEL)
    assert (caught.value.code, attempts.count("Predict")) == ("RESOURCE_EXHAUSTED", 1)


def test_a_call_has_a_deadline():
    with (
        scripted_server("HANG") as (address, _),
        pytest.raises(ServerError, match="did not answer in time"),
    ):
        Client(address, timeout=0.2).predict(FACE, MODEL)


def test_failures_get_one_line_that_names_the_cause(gln, server, small, short_pauses):
    small.save("a.png")
    upscale = ["upscale", "a.png", "-o", "out", "--aligned", "--server"]
    assert gln(*upscale, server.address, "--model", "nobody").failed_with("does not have", "nobody")
    assert gln(*upscale, server.address, "--model", MODEL, "--scale", 8).failed_with("x4 model")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert gln(*upscale, address).failed_with(address, "is down")


def test_tls_covers_both_ports(gln, no_exports, small, short_pauses):
    authority, context = trustme.CA(), ssl.create_default_context()
    authority.cert_pem.write_to_path("ca.pem")
    authority.configure_trust(context)
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path("chain.pem")
    issued.private_key_pem.write_to_path("key.pem")
    small.save("a.png")
    with Server(no_exports, port=0, tls=(Path("chain.pem"), Path("key.pem"))) as server:
        upscale = ["upscale", "a.png", "-o", "out", "--aligned", "--server", server.address]
        assert gln(*upscale, "--fast", "--ca", "ca.pem").status == 0
        assert gln(*upscale, "--tls").failed_with("TLS")
        assert server.url.startswith("https://")
        assert ask(f"{server.url}/v1/upscale", file_of(small), context).status == 200
    assert gln("serve", "--cert", "ca.pem", "--key", "key.pem").failed_with("not a certificate and")


def test_the_example_client(server, head, tmp_path):
    small, _ = head(37, 45)
    small.save(tmp_path / "a.png")
    example = Path(__file__).parents[2] / "serving/example_client.py"
    subprocess.run(
        [sys.executable, example, server.address, "a.png", "big.png"], cwd=tmp_path, check=True
    )
    with Client(server.address) as client:
        assert largest_difference(Image.open(tmp_path / "big.png"), client.upscale(small)) == 0
