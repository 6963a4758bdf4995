"""Calls made with the stock stubs alone, as any client would make them."""

import base64
import io
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

import grpc
import keras
import numpy as np
import tensorflow as tf
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from prometheus_client.parser import text_string_to_metric_families
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

MODEL = "face-x4"
OLD_EXPORT = Path(__file__).parent / "format-1" / MODEL  # by version 0.1, of a bicubic resize
FACE = np.zeros((1, 32, 32, 3), np.uint8)


def request(signature="", spec=None, **inputs):
    tensors = {
        alias: value if isinstance(value, TensorProto) else tf.make_tensor_proto(value)
        for alias, value in inputs.items()
    }
    return PredictRequest(
        model_spec={"name": MODEL, "signature_name": signature, **(spec or {})}, inputs=tensors
    )


def blank(*shape):
    """A server fills in the values, so the request stays small."""
    return TensorProto(dtype="DT_UINT8", tensor_shape=tf.TensorShape(shape).as_proto())


def predict(channel, message):
    return PredictionServiceStub(channel).Predict(message, timeout=60)


def served_pixels(channel, images, model=MODEL):
    images = np.asarray(images)
    response = predict(channel, request("raw", {"name": model}, images=images))
    rows = response.outputs["upscaled_bytes"].string_val
    scale = round((len(rows[0]) / images[0].size) ** 0.5)
    return np.frombuffer(b"".join(rows), np.uint8).reshape(
        len(rows), -1, scale * images.shape[2], 3
    )


def served_files(channel, files, model=MODEL):
    response = predict(channel, request("encoded", {"name": model}, image_bytes=files))
    return [Image.open(io.BytesIO(file)) for file in response.outputs["upscaled_bytes"].string_val]


def open_channel(address):
    return grpc.insecure_channel(address, [("grpc.max_receive_message_length", -1)])


def photo_message(*files, **options):
    return request(spec={"name": "upscale"}, image_bytes=list(files), **options)


def ask(url, body=None, context=None, **headers):
    """The answer of any status, with its `body`. A body that is not bytes goes as JSON."""
    data = body if isinstance(body, bytes | Iterator | None) else json.dumps(body).encode()
    opener = build_opener(ProxyHandler({}), HTTPSHandler(context=context))
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    try:
        response = opener.open(Request(url, data, named), timeout=120)
    except HTTPError as refusal:
        response = refusal
    with response:
        response.body = response.read()
    if response.headers["Content-Type"] == "application/json":
        response.json = json.loads(response.body)
    return response


def port_of(address):
    return int(address.rpartition(":")[-1])


def b64(file):
    return {"b64": base64.b64encode(file).decode()}


def metric(server, name, **labels):
    families = text_string_to_metric_families(ask(f"{server.url}/metrics").body.decode())
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


@contextmanager
def gln_serve(*arguments, **options):
    """The command in a process of its own, with the `address` and `url` that it announced."""
    command = [sys.executable, "-m", "keras_gln", "serve", "--port", "0", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            process.announcement = process.stdout.readline()
            process.address = process.announcement.split()[-1]
            process.url = process.stdout.readline().split()[-1]
            yield process
        finally:
            process.kill()


def code_of(call, *arguments):
    try:
        call(*arguments)
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def states(channel, **spec):
    """Each version's state, and whether it has an error, in the server's order."""
    message = GetModelStatusRequest(model_spec={"name": MODEL, **spec})
    return [
        (entry.version, ModelVersionStatus.State.Name(entry.state), entry.status.error_code != 0)
        for entry in ModelServiceStub(channel)
        .GetModelStatus(message, timeout=10)
        .model_version_status
    ]


def file_of(picture, kind="PNG", **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def bicubic_model():
    """Like the luma networks of version 0.1, which added detail to a bicubic enlargement."""
    small = keras.Input((None, None, 1))
    start = keras.initializers.RandomNormal(seed=0)
    detail = keras.layers.Conv2DTranspose(1, 4, 4, kernel_initializer=start)(small)
    return keras.Model(small, keras.layers.UpSampling2D(4, interpolation="bicubic")(small) + detail)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def bad_requests():
    """Requests that must each get INVALID_ARGUMENT."""
    noise = Image.fromarray(
        np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    )
    png, jpeg = file_of(noise), file_of(noise, "JPEG")
    huge, comments = Image.new("L", (2000, 2000)), PngInfo()
    comments.chunks = [(b"tEXt", b"a\0b", False)] * 4096
    torn = tf.make_tensor_proto(FACE)
    torn.tensor_content = torn.tensor_content[:-1]
    return {
        "no model spec": PredictRequest(),
        "no model name": request(spec={"name": ""}, images=FACE),
        "unknown label": request(spec={"version_label": "nightly"}, images=FACE),
        "no input": request(),
        "extra input": request(images=FACE, more=FACE),
        "wrong alias": request(pictures=FACE),
        "wrong type": request(images=FACE.astype(np.float32)),
        "torn tensor": request(images=torn),
        "no rows": request(images=FACE[:, :0]),
        "no columns, raw": request("raw", images=FACE[:, :, :0]),
        "too many pixels": request(images=blank(1, 1024, 1025, 3)),
        "too many pixels in all": request("raw", images=blank(65, 128, 128, 3)),
        "too much padding": request("raw", images=blank(1, 1, 300_000, 3)),
        "wrong channels": request(images=FACE[..., :1]),
        "no batch axis": request(images=FACE[0]),
        "extra axis": request(images=FACE[..., None]),
        "scalar": request(images=np.uint8(0)),
        "empty batch": request(images=FACE[:0]),
        "oversized batch": request(images=FACE.repeat(257, 0)),
        "no files": request("encoded", image_bytes=np.array([], object).astype(bytes)),
        "scalar file": request("encoded", image_bytes=png),
        "empty file": request("encoded", image_bytes=[b""]),
        "text": request("encoded", image_bytes=[png, b"not a picture"]),
        "GIF": request("encoded", image_bytes=[file_of(noise, "GIF")]),
        "cut PNG": request("encoded", image_bytes=[png[:500]]),
        "cut PNG header": request("encoded", image_bytes=[png[:18]]),
        "cut JPEG": request("encoded", image_bytes=[jpeg[:800]]),
        "cut JPEG header": request("encoded", image_bytes=[jpeg[:100]]),
        "too many chunks": request("encoded", image_bytes=[file_of(noise, pnginfo=comments)]),
        # Cut off after their headers, these would fail with another message if they were decoded.
        "huge PNG": request("encoded", image_bytes=[file_of(huge)[:100]]),
        "huge JPEG": request("encoded", image_bytes=[file_of(huge, "JPEG")[:1000]]),
        "huge in all": request("encoded", image_bytes=[file_of(huge.reduce(4))[:100]] * 5),
    }
