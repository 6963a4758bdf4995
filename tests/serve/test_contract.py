"""What every server of our exports must do.

This runs against the embedded server, or against the HOST:PORT in KERAS_GLN_SERVER, which must be
serving what `gln export` writes.
"""

import io
import os
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
import tensorflow as tf
from calls import FACE, MODEL, bad_requests, code_of, file_of, predict, request, states
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from PIL import Image
from references import largest_difference
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

BAD_REQUESTS = bad_requests()


@pytest.fixture(scope="module")
def channel(request):
    address = os.environ.get("KERAS_GLN_SERVER") or request.getfixturevalue("server").address
    with grpc.insecure_channel(address) as channel:
        yield channel


@pytest.fixture(scope="module")
def local(float32_upscaler):
    return float32_upscaler(model=MODEL)


@pytest.fixture(scope="module")
def images(small):
    noise = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    return np.stack([np.asarray(small), noise, FACE[0], FACE[0] + 255])


def metadata(channel, name=MODEL, fields=("signature_def",)):
    message = GetModelMetadataRequest(model_spec={"name": name}, metadata_field=fields)
    return PredictionServiceStub(channel).GetModelMetadata(message, timeout=10)


def test_pixels_match_local_results(channel, local, images):
    response = predict(channel, request(images=images))
    assert (response.model_spec.name, response.model_spec.signature_name) == (
        MODEL,
        "serving_default",
    )
    assert (response.model_spec.version.value, "AVAILABLE", False) in states(channel)
    served = tf.make_ndarray(response.outputs["upscaled"])
    assert served.dtype == np.uint8
    assert largest_difference(served, list(local.map(images))) <= 1


def test_x8_matches_local_results_through_both_signatures(channel, float32_upscaler, small):
    face, spec = small.resize((16, 16)), {"name": "face-x8"}
    pixels = predict(channel, request(spec=spec, images=np.asarray(face)[None])).outputs["upscaled"]
    files = predict(channel, request("encoded", spec, image_bytes=[file_of(face)])).outputs[
        "upscaled_bytes"
    ]
    for served in (tf.make_ndarray(pixels)[0], Image.open(io.BytesIO(files.string_val[0]))):
        assert largest_difference(served, float32_upscaler(8)(face)) <= 1


def test_raw_bytes_are_the_same_pixels(channel, images):
    raw = predict(channel, request("raw", images=images)).outputs["upscaled_bytes"].string_val
    served = tf.make_ndarray(predict(channel, request(images=images)).outputs["upscaled"])
    assert list(raw) == [face.tobytes() for face in served]


def test_files_match_local_results(channel, local, small):
    files = [file_of(small.convert(mode)) for mode in ("RGB", "RGBA", "L", "P", "1")]
    files += [
        file_of(small, "JPEG"),
        file_of(small, "JPEG", progressive=True),
        file_of(small.convert("L"), "JPEG"),
    ]
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif.endian = "<>"[orientation % 2]
        exif[0x0112] = orientation
        files.append(file_of(small, "JPEG" if orientation % 3 else "PNG", exif=exif))
    response = predict(channel, request("encoded", image_bytes=files))
    for file, result in zip(files, response.outputs["upscaled_bytes"].string_val, strict=True):
        served = Image.open(io.BytesIO(result))
        assert served.format == "PNG"
        assert largest_difference(served, local(Image.open(io.BytesIO(file))).convert("RGB")) <= 1


def test_a_short_repeated_field_is_filled_with_its_last_value(channel):
    grey = TensorProto(
        dtype="DT_UINT8", tensor_shape=tf.TensorShape(FACE.shape).as_proto(), int_val=[90]
    )
    assert set(predict(channel, request(images=grey)).outputs["upscaled"].int_val) == {90}


@pytest.mark.parametrize("fault", BAD_REQUESTS)
def test_bad_requests_are_invalid(channel, fault):
    assert code_of(predict, channel, BAD_REQUESTS[fault]) == "INVALID_ARGUMENT"


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("wrong size", "1 to 256, 32, 32, 3"),
        ("empty batch", "1 to 256"),
        ("PNG of 64x16", "must be 32x32"),
    ],
)
def test_the_graph_says_what_it_expects(channel, fault, words):
    with pytest.raises(grpc.RpcError, match=words):
        predict(channel, BAD_REQUESTS[fault])


def test_a_pictures_size_is_checked_before_it_is_decoded(channel):
    # Cut off after their headers, these would fail with another message if they were decoded.
    huge = Image.new("L", (4000, 4000))
    for file in (file_of(huge)[:100], file_of(huge, "JPEG")[:1000]):
        with pytest.raises(grpc.RpcError, match="must be 32x32"):
            predict(channel, request("encoded", image_bytes=[file]))


def test_one_callers_bad_picture_does_not_fail_anothers(channel, small):
    good = [request(images=FACE), request("encoded", image_bytes=[file_of(small)])]
    messages = [*good, BAD_REQUESTS["wrong size"], BAD_REQUESTS["cut PNG"]] * 10
    with ThreadPoolExecutor(8) as pool:
        codes = list(pool.map(lambda message: code_of(predict, channel, message), messages))
    assert codes == ["OK", "OK", "INVALID_ARGUMENT", "INVALID_ARGUMENT"] * 10


def test_unknown_names(channel):
    assert code_of(predict, channel, request(spec={"name": "nobody"}, images=FACE)) == "NOT_FOUND"
    assert (
        code_of(predict, channel, request(spec={"version": {"value": 9999}}, images=FACE))
        == "NOT_FOUND"
    )
    assert code_of(predict, channel, request("sharper", images=FACE)) == "FAILED_PRECONDITION"


@pytest.mark.parametrize(
    ("aliases", "code"),
    [(["upscaled"], "OK"), (["other"], "INVALID_ARGUMENT"), (["upscaled"] * 2, "INVALID_ARGUMENT")],
)
def test_output_filter(channel, aliases, code):
    message = request(images=FACE)
    message.output_filter.extend(aliases)
    assert code_of(predict, channel, message) == code


def test_metadata_describes_the_signatures(channel):
    signatures = SignatureDefMap()
    assert metadata(channel).metadata["signature_def"].Unpack(signatures)

    def described(name):
        signature = signatures.signature_def[name]
        return {
            alias: (tf.as_dtype(tensor.dtype).name, [dim.size for dim in tensor.tensor_shape.dim])
            for alias, tensor in [*signature.inputs.items(), *signature.outputs.items()]
        }

    assert described("serving_default") == {
        "images": ("uint8", [-1, 32, 32, 3]),
        "upscaled": ("uint8", [-1, 128, 128, 3]),
    }
    assert described("encoded") == {
        "image_bytes": ("string", [-1]),
        "upscaled_bytes": ("string", [-1]),
    }
    assert code_of(metadata, channel, "nobody") == "NOT_FOUND"
    assert code_of(metadata, channel, "nobody", []) == "INVALID_ARGUMENT"


def test_status_of_what_does_not_exist(channel):
    assert code_of(lambda: states(channel, name="nobody")) == "NOT_FOUND"
    assert code_of(lambda: states(channel, version={"value": 9999})) == "NOT_FOUND"


@pytest.mark.parametrize("service", ["", "PredictionService", "ModelService"])
def test_health(channel, service):
    response = HealthStub(channel).Check(HealthCheckRequest(service=service), timeout=10)
    assert response.status == HealthCheckResponse.SERVING
