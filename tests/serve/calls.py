"""Calls made with the stock stubs alone, as any client would make them."""

import io
import time

import grpc
import numpy as np
import tensorflow as tf
from PIL import Image
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

MODEL = "face-x4"
FACE = np.zeros((1, 32, 32, 3), np.uint8)


def request(signature="", spec=None, **inputs):
    tensors = {
        alias: value if isinstance(value, TensorProto) else tf.make_tensor_proto(value)
        for alias, value in inputs.items()
    }
    return PredictRequest(
        model_spec={"name": MODEL, "signature_name": signature, **(spec or {})}, inputs=tensors
    )


def predict(channel, message):
    return PredictionServiceStub(channel).Predict(message, timeout=60)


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
        "wrong size": request(images=FACE[:, :16, :16]),
        "wrong size, raw": request("raw", images=FACE[:, :31]),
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
        "PNG of 64x16": request("encoded", image_bytes=[file_of(noise.resize((64, 16)))]),
        "JPEG of 64x16": request("encoded", image_bytes=[file_of(noise.resize((64, 16)), "JPEG")]),
        "oversized file": request("encoded", image_bytes=[png + bytes(256 * 1024)]),
    }
