"""What every server of our networks must do.

This runs against `gln serve` with exports and with none, or else against the HOST:PORT in
KERAS_GLN_SERVER and the URL in KERAS_GLN_REST_URL. That server must have `face-x4` and `face-x8`.
"""

import base64
import io
import json
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
import tensorflow as tf
from calls import (
    FACE,
    MODEL,
    ask,
    b64,
    bad_requests,
    blank,
    code_of,
    file_of,
    open_channel,
    predict,
    request,
    served_files,
    served_pixels,
    states,
)
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from references import largest_difference, psnr
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

import keras_gln
from keras_gln.runtime.local import open_model

BAD_REQUESTS = bad_requests()
GIVEN = os.environ.get("KERAS_GLN_SERVER")
ORIENTATION = 0x0112


@pytest.fixture(scope="module", params=["given"] if GIVEN else ["server", "presets"])
def served(request):
    if GIVEN:
        return SimpleNamespace(address=GIVEN, url=os.environ.get("KERAS_GLN_REST_URL"))
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def channel(served):
    with open_channel(served.address) as channel:
        yield channel


@pytest.fixture(scope="module")
def models_url(served):
    return f"{served.url or pytest.skip('needs KERAS_GLN_REST_URL')}/v1/models"


@pytest.fixture(scope="module")
def local(local, served):
    """An export is float32, and a preset is served as the library runs it."""
    with keras_gln.Client(served.address) as client:
        return local if client.engine(MODEL).version else partial(local, engine=open_model)


@pytest.fixture(scope="module")
def images(small):
    noise = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    return np.stack([small, noise, small.convert("L").convert("RGB"), FACE[0], FACE[0] + 255])


def metadata(channel, name=MODEL, fields=("signature_def",)):
    message = GetModelMetadataRequest(model_spec={"name": name}, metadata_field=fields)
    return PredictionServiceStub(channel).GetModelMetadata(message, timeout=10)


def exif_of(orientation, endian=">"):
    exif = Image.Exif()
    exif.endian, exif[0x010F], exif[ORIENTATION] = endian, "a camera", orientation
    return exif


def test_pixels_match_local_results(channel, local, images):
    response = predict(channel, request(images=images))
    spec = response.model_spec
    assert (spec.name, spec.signature_name) == (MODEL, "serving_default")
    assert (spec.version.value, "AVAILABLE", False) in states(channel)
    served = tf.make_ndarray(response.outputs["upscaled"])
    assert served.dtype == np.uint8
    assert largest_difference(served, [local(image) for image in images]) <= 1
    np.testing.assert_array_equal(served_pixels(channel, images), served)


@pytest.mark.parametrize("scale", [4, 8])
@pytest.mark.parametrize("size", [(12, 12), (17, 13), (48, 48), (37, 67), (128, 90), (128, 128)])
def test_heads_of_any_size_score_as_they_do_locally(channel, head, scale, size):
    model, (colour, truth) = f"face-x{scale}", head(*size, scale)
    for mode in ("RGB", "L"):
        small, wanted = colour.convert(mode).convert("RGB"), truth.convert(mode).convert("RGB")
        (served,) = served_pixels(channel, [small], model)
        locally = keras_gln.upscale(small, model=model, aligned=True)
        assert psnr(wanted, served) == pytest.approx(psnr(wanted, locally), abs=0.1)


@given(st.integers(1, 9), st.integers(1, 300), st.booleans(), st.sampled_from([4, 8]))
@example(1, 1, False, 4)
@example(2, 129, True, 4)
def test_padding_and_windows_are_the_local_ones(channel, local, head, short, long, is_tall, scale):
    small, model = head(*[long, short][:: -1 if is_tall else 1], scale=1)[0], f"face-x{scale}"
    pair = [small, ImageOps.invert(small)]
    wanted = [local(each, model) for each in pair]
    assert largest_difference(served_pixels(channel, pair, model), wanted) <= 2


def test_a_batch_larger_than_one_turn_of_the_network_keeps_its_order(channel):
    levels = np.arange(170, dtype=np.uint8)
    served = served_pixels(channel, FACE + levels[:, None, None, None])
    np.testing.assert_array_equal(served[:, 64, 64, 1], levels)


def test_each_file_has_its_own_size(channel, head):
    sizes = [(40, 24), (12, 12), (70, 66), (1, 3), (24, 40), (12, 12), (11, 11)]
    heads = [head(*size)[0].rotate(9 * number) for number, size in enumerate(sizes)]
    results = served_files(channel, [file_of(each) for each in heads], "face-x8")
    for each, result in zip(heads, results, strict=True):
        assert (result.format, result.mode) == ("PNG", "RGB")
        assert largest_difference(result, served_pixels(channel, [each], "face-x8")[0]) <= 1


def test_files_are_read_as_pillow_reads_them(channel, local, head):
    small, _ = head(24, 32)
    files = [file_of(small.convert(mode)) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")]
    files += [file_of(small.quantize(4), bits=2), file_of(small, "JPEG", progressive=True)]
    files += [file_of(small.convert(mode), "JPEG") for mode in ("RGB", "L")]
    for turn in range(10):
        files += [
            file_of(small, kind, exif=exif_of(turn, "<>"[turn % 2])) for kind in ("JPEG", "PNG")
        ]
    for file, served in zip(files, served_files(channel, files), strict=True):
        upright = ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGB")
        assert psnr(served, local(upright)) > 50


def test_only_a_pictures_own_exif_turns_it(channel, head):
    small, _ = head(24, 32)
    turned = file_of(small, "JPEG", exif=exif_of(6))
    # An empty first directory, and then a thumbnail's, which has an orientation.
    second_directory = b"Exif\0\0MM\0*\0\0\0\x08\0\0\0\0\0\x0e" + exif_of(6).tobytes()[14:]
    jpeg, png = file_of(small, "JPEG"), file_of(small)
    upright = {
        jpeg + turned: jpeg,
        file_of(small, "JPEG", comment=turned): jpeg,
        file_of(small, "JPEG", exif=exif_of(1).tobytes() + turned): jpeg,
        file_of(small, "JPEG", exif=second_directory): jpeg,
        file_of(small, "JPEG", exif=b"Exif\0\0II*\0\xff\xff\xff\xff"): jpeg,
        turned[:2] + b"\xff\xff" + turned[2:] + file_of(small, "JPEG", exif=exif_of(8)): turned,
        png + turned: png,
    }
    served, wanted = (served_files(channel, list(files)) for files in (upright, upright.values()))
    assert [largest_difference(*pair) for pair in zip(served, wanted, strict=True)] == [0] * 7


def test_transparency_is_kept_and_what_it_hides_is_not(channel, small):
    is_hidden = np.ones((32, 32), bool)
    is_hidden[3:26, 7:30] = False  # a rectangle, so that no pixel has two nearest visible ones
    cut_outs = [np.dstack([small, np.full((32, 32), 255, np.uint8)]) for _ in range(2)]
    cut_outs[0][is_hidden], cut_outs[1][is_hidden] = (255, 0, 255, 0), (0, 255, 0, 0)
    files = [file_of(Image.fromarray(each)) for each in cut_outs]
    files.append(file_of(Image.fromarray(cut_outs[0][..., :3]), transparency=(255, 0, 255)))
    first, *others = map(np.asarray, served_files(channel, files))
    assert [largest_difference(first, other) for other in others] == [0, 0]
    locally = keras_gln.upscale(cut_outs[0], model=MODEL, aligned=True)
    assert largest_difference(first[..., 3], locally[..., 3]) <= 1
    assert psnr(first[first[..., 3] == 255], locally[first[..., 3] == 255]) > 48


def test_a_short_repeated_field_is_filled_with_its_last_value(channel):
    grey = blank(*FACE.shape)
    grey.int_val.append(90)
    assert set(predict(channel, request(images=grey)).outputs["upscaled"].int_val) == {90}


@pytest.mark.parametrize("fault", BAD_REQUESTS)
def test_bad_requests_are_invalid(channel, fault):
    assert code_of(predict, channel, BAD_REQUESTS[fault]) == "INVALID_ARGUMENT"


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("wrong channels", "1 to 256, height, width, 3"),
        ("empty batch", "1 to 256"),
        ("too many chunks", "4096 chunks"),
        *((fault, "1048576 pixels") for fault in BAD_REQUESTS if "huge" in fault or "pix" in fault),
    ],
)
def test_the_graph_says_what_it_expects(channel, fault, words):
    with pytest.raises(grpc.RpcError, match=words):
        predict(channel, BAD_REQUESTS[fault])


@pytest.mark.parametrize(("kind", "length"), [("JPEG", 100), ("JPEG", -50), ("PNG", -50)])
def test_a_cut_file_is_named_by_its_place(channel, small, kind, length):
    files = [file_of(small), file_of(small.resize((20, 20)), kind)[:length], file_of(small)]
    with pytest.raises(grpc.RpcError, match=r"\[1\], file 2 of 3: it is damaged"):
        served_files(channel, files)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
@pytest.mark.parametrize("start", [b"", b"data:image/png;base64,"])
def test_base64_text_is_called_that(channel, small, kind, start):
    with pytest.raises(grpc.RpcError, match="it is base64 text"):
        served_files(channel, [start + base64.b64encode(file_of(small, kind))])


def test_a_calls_files_have_a_limit_on_bytes(channel, small):
    with pytest.raises(grpc.RpcError, match="67108864 bytes"):
        served_files(channel, [file_of(small) + bytes(2**23)] * 8)


def test_one_callers_bad_picture_does_not_fail_anothers(channel, small):
    good = [request(images=FACE), request("encoded", image_bytes=[file_of(small)])]
    messages = [*good, BAD_REQUESTS["no rows"], BAD_REQUESTS["cut PNG"]] * 10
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
        "images": ("uint8", [-1, -1, -1, 3]),
        "upscaled": ("uint8", [-1, -1, -1, 3]),
    }
    assert described("encoded") == {
        "image_bytes": ("string", [-1]),
        "upscaled_bytes": ("string", [-1]),
    }
    (spec,) = map(json.loads, signatures.signature_def["spec"].outputs)
    assert (spec["scale"], spec["channels"], spec["window"], spec["fixed"]) == (4, 3, 128, False)
    assert code_of(metadata, channel, "nobody") == "NOT_FOUND"
    assert code_of(metadata, channel, "nobody", []) == "INVALID_ARGUMENT"


def test_status_of_what_does_not_exist(channel):
    assert code_of(lambda: states(channel, name="nobody")) == "NOT_FOUND"
    assert code_of(lambda: states(channel, version={"value": 9999})) == "NOT_FOUND"


@pytest.mark.parametrize("service", ["", "PredictionService", "ModelService"])
def test_health(channel, service):
    response = HealthStub(channel).Check(HealthCheckRequest(service=service), timeout=10)
    assert response.status == HealthCheckResponse.SERVING


def test_rest_takes_rows_or_whole_tensors(channel, models_url, images):
    wanted, url = served_pixels(channel, images[:2]).tolist(), f"{models_url}/{MODEL}:predict"
    pixels = images[:2].tolist()
    for rows in pixels, [{"images": each} for each in pixels]:
        assert ask(url, {"instances": rows}).json == {"predictions": wanted}
    for whole in pixels, {"images": pixels}:
        assert ask(url, {"inputs": whole}).json == {"outputs": wanted}


def test_rest_takes_and_gives_files_in_base64(channel, models_url, small):
    version, file = states(channel)[0][0], file_of(small)
    body = {"signature_name": "encoded", "instances": [b64(file)]}
    (row,) = ask(f"{models_url}/{MODEL}/versions/{version}:predict", body).json["predictions"]
    result = Image.open(io.BytesIO(base64.b64decode(row["b64"])))
    assert largest_difference(result, served_files(channel, [file])[0]) == 0


def test_rest_describes_a_model(channel, models_url):
    version = str(states(channel)[0][0])
    assert ask(f"{models_url}/{MODEL}").json["model_version_status"][0] == {
        "version": version,
        "state": "AVAILABLE",
        "status": {"error_code": "OK", "error_message": ""},
    }
    described = ask(f"{models_url}/{MODEL}/metadata").json
    assert described["model_spec"] == {"name": MODEL, "signature_name": "", "version": version}
    images = described["metadata"]["signature_def"]["signature_def"]["raw"]["inputs"]["images"]
    assert images["dtype"] == "DT_UINT8"
    assert [dim["size"] for dim in images["tensor_shape"]["dim"]] == ["-1", "-1", "-1", "3"]


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("nobody", None, 404),
        ("nobody:predict", {"instances": FACE.tolist()}, 404),
        (f"{MODEL}/versions/9999", None, 404),
        (f"{MODEL}/labels/nightly:predict", {"instances": FACE.tolist()}, 400),
        (f"{MODEL}:predict", b"{", 400),
        (f"{MODEL}:predict", {"instances": FACE.tolist(), "inputs": FACE.tolist()}, 400),
        (f"{MODEL}:predict", {"instances": [[[[1, 2, 3], [4]]]]}, 400),
        (f"{MODEL}:predict", {"instances": [[[["a", "b", "c"]]]]}, 400),
        (f"{MODEL}:predict", {"instances": FACE.tolist(), "signature_name": "sharper"}, 400),
        (f"{MODEL}:predict", {"instances": [b64(b"text")], "signature_name": "encoded"}, 400),
    ],
)
def test_rest_refusals(models_url, path, body, status):
    answer = ask(f"{models_url}/{path}", body)
    assert (answer.status, list(answer.json)) == (status, ["error"])
