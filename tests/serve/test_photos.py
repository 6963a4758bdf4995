"""Whole photos, by every way in, beside what `gln upscale` makes of the same file."""

import base64
import io
import json
import re
import shutil
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import grpc
import numpy as np
import pytest
from calls import ask, b64, file_of, metric, open_channel, photo_message, port_of, predict
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

import keras_gln
from keras_gln import Client, ServerError
from keras_gln.serve.server import Server

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
FORM = "multipart/form-data; boundary=edge"


def form(*files, **fields):
    parts = [(b'name="photo"; filename="a.jpg"', file) for file in files]
    parts += [(f'name="{name}"'.encode(), str(value).encode()) for name, value in fields.items()]
    start = b"--edge\r\nContent-Disposition: form-data; "
    return (
        b"".join(start + name + b"\r\n\r\n" + body + b"\r\n" for name, body in parts) + b"--edge--"
    )


def by_grpc(server, file, **options):
    with open_channel(server.address) as channel:
        outputs = predict(channel, photo_message(file, **options)).outputs
    return outputs["upscaled_bytes"].string_val[0], json.loads(outputs["faces"].string_val[0])


def by_post(server, file, **options):
    answer = ask(f"{server.url}/v1/upscale?{urlencode(options)}", file, Accept="application/json")
    return base64.b64decode(answer.json["image"]), answer.json["faces"]


def by_rest(server, file, **options):
    body = {"instances": [{"image_bytes": b64(file), **options}]}
    (row,) = ask(f"{server.url}/v1/models/upscale:predict", body).json["predictions"]
    return base64.b64decode(row["upscaled_bytes"]["b64"]), json.loads(row["faces"])


@pytest.fixture(scope="module")
def url(presets):
    return f"{presets.url}/v1/upscale"


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, ""),
        ({"scale": 2, "fast": True, "strength": 0.3}, "--scale 2 --fast --strength 0.3"),
        ({"aligned": True, "fast": True, "format": "jpg"}, "--aligned --fast"),
        (
            {"reduce": 1.5, "keep_background": True, "fast": True},
            "--reduce 1.5 --keep-background --fast",
        ),
    ],
)
def test_each_way_in_gives_the_commands_file_and_faces(gln, presets, photo, options, flags):
    photo.save("a.jpg", icc_profile=PROFILE, dpi=(72, 72))
    target = Path(f"big.{options.get('format', 'png')}")
    line = gln("upscale", "a.jpg", "-o", target, "--json", "-", *flags.split()).out
    assert Image.open(target).info["icc_profile"] == PROFILE
    wanted = target.read_bytes(), json.loads(line)["faces"]
    assert wanted[1]
    for way in by_grpc, by_post, by_rest:
        assert way(presets, Path("a.jpg").read_bytes(), **options) == wanted


def test_the_answer_is_the_picture_unless_json_is_preferred(presets, url, small):
    file = file_of(small)
    wanted, _ = by_grpc(presets, file, scale=2, format="webp")
    for answer in (
        ask(f"{url}?scale=2&format=webp", file, Accept="application/json, text/plain, */*"),
        ask(f"{url}?scale=2&format=WEBP", iter([file[:99], file[99:]])),
        ask(f"{url}?scale=2", form(file, format="webp"), Content_Type=FORM),
    ):
        assert (answer.headers["Content-Type"], answer.body) == ("image/webp", wanted)
    assert ask(url, file, Accept="application/json, */*;q=0.1").json["media_type"] == "image/png"


def test_a_batch_keeps_its_order(presets, small):
    files = [file_of(small.resize((side, side))) for side in (20, 12, 31)]
    body = {"inputs": {"image_bytes": list(map(b64, files)), "scale": 2}}
    outputs = ask(f"{presets.url}/v1/models/upscale:predict", body).json["outputs"]
    results = [io.BytesIO(base64.b64decode(each["b64"])) for each in outputs["upscaled_bytes"]]
    assert [Image.open(result).width for result in results] == [40, 24, 62]
    assert len(outputs["faces"]) == 3


def test_the_client_gives_what_the_library_does(presets, photo, tmp_path):
    photo.save(tmp_path / "a.jpg", icc_profile=PROFILE)
    levels, upscaler = np.asarray(photo), keras_gln.PhotoUpscaler(2, fast=True)
    pictures = [tmp_path / "a.jpg", io.BytesIO(file_of(photo)), photo.convert("LA")]
    pictures += [levels[..., 0], levels.astype(np.uint16) * 257, levels / np.float32(255)]
    with Client(presets.address) as client:
        for picture, wanted in zip(pictures, upscaler.results(pictures), strict=True):
            result = client.upscale_photo(picture, 2, fast=True)
            assert type(result.image) is type(wanted.image)
            np.testing.assert_allclose(result.image, wanted.image, atol=1e-4, strict=True)
            assert getattr(result.image, "info", None) == getattr(wanted.image, "info", None)
            assert [face.as_json() for face in result.faces] == [
                face.as_json() for face in wanted.faces
            ]
        with pytest.raises(ServerError, match="scale must be 1, 2, 4 or 8, not '3'"):
            client.upscale_photo(photo, 3)


def test_a_server_with_exports_takes_photos_too(server, presets, small):
    assert by_post(server, file_of(small)) == by_grpc(presets, file_of(small))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda picture: file_of(picture, "JPEG")[:-200], "it is damaged"),
        (lambda picture: file_of(picture)[:20], "it is damaged"),
        (lambda picture: base64.b64encode(file_of(picture, "WEBP")), "it is base64 text"),
        (lambda picture: file_of(picture, "PDF"), "it is a PDF"),
        (lambda picture: file_of(picture, "GIF", append_images=[picture.rotate(9)]), "animation"),
        (lambda picture: __file__.encode(), "not in a known format"),
        (lambda picture: b"", "it is empty"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(presets, url, small, spoil, cause):
    answer = ask(url, spoil(small))
    assert answer.status == 400
    assert cause in answer.json["error"]
    with open_channel(presets.address) as channel, pytest.raises(grpc.RpcError) as caught:
        predict(channel, photo_message(file_of(small), spoil(small), file_of(small)))
    assert caught.value.code().name == "INVALID_ARGUMENT"
    assert caught.value.details().startswith("image_bytes[1], file 2 of 3: ")
    assert cause in caught.value.details()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("scale", 3), ("scale", "two"), ("scale", ""), ("scale", 2.5)],
        *[
            ("reduce", 0),
            ("strength", 1.5),
            ("strength", "nan"),
            ("fast", "maybe"),
            ("format", "../a.png"),
        ],
        *[("model", "face-x4"), ("url", "a.png")],
    ],
)
def test_a_bad_option_is_named(presets, url, small, name, value):
    file = file_of(small)
    for answer in (
        ask(f"{url}?{urlencode({name: value})}", file),
        ask(url, form(file, **{name: value}), Content_Type=FORM),
        ask(
            f"{presets.url}/v1/models/upscale:predict",
            {"inputs": {"image_bytes": [b64(file)], name: value}},
        ),
    ):
        assert answer.status == 400
        assert name in answer.json["error"]
    with pytest.raises(grpc.RpcError, match=rf"(?s)INVALID_ARGUMENT.*{name}"):
        by_grpc(presets, file, **{name: value})


def test_an_option_or_a_file_is_given_once(url, small):
    file = file_of(small)
    assert "one value" in ask(f"{url}?scale=2&scale=4", file).json["error"]
    assert "Too many files" in ask(url, form(file, file), Content_Type=FORM).json["error"]
    assert "no file" in ask(url, form(scale=2), Content_Type=FORM).json["error"]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["b64", "image_bytes", "images", "scale"]), inner)
    ),
)


@given(st.sampled_from(["upscale", "face-x4"]), st.sampled_from(["inputs", "instances"]), JSON)
def test_no_json_is_the_servers_fault(presets, model, layout, value):
    assert ask(f"{presets.url}/v1/models/{model}:predict", {layout: value}).status == 400


def test_pixels_are_counted_before_any_is_decoded(presets, url):
    header = file_of(Image.new("1", (4001, 4000)))[:100]
    answer = ask(url, header)
    assert answer.status == 413
    assert "at x4 a call may hold 16 megapixels" in answer.json["error"]
    assert "damaged" in ask(f"{url}?scale=2", header).json["error"]
    half = file_of(Image.new("1", (3000, 3000)))[:100]
    with (
        open_channel(presets.address) as channel,
        pytest.raises(grpc.RpcError, match=r"2 of 2.*16 m"),
    ):
        predict(channel, photo_message(half, half))


def test_bytes_are_counted_before_any_is_read(presets):
    connection = HTTPConnection("127.0.0.1", port_of(presets.url), timeout=60)
    connection.request("POST", "/v1/upscale", headers={"Content-Length": str(10**9)})
    with connection.getresponse() as answer:
        assert answer.status == 413
    connection.close()
    assert ask(f"{presets.url}/v1/models/face-x4:predict", b"[" * 6_000_000).status == 413


def test_a_refusal_reaches_a_client_that_is_still_uploading(url):
    assert ask(f"{url}?scale=3", bytes(30 * 2**20)).status == 400
    assert ask(url, iter([bytes(2**20)] * 100)).status == 413


def test_other_sites_pages_are_refused(presets, url, small):
    for headers in {"Origin": "https://example.com"}, {"Origin": "null"}, {"Host": "example.com"}:
        assert ask(url, file_of(small), **headers).status == 403
    assert ask(f"{presets.url}/health", Host="localhost:9000").json == {"status": "SERVING"}


def test_a_server_for_other_machines_takes_any_name_but_no_page(no_exports, monkeypatch):
    monkeypatch.setattr("keras_gln.serve.http_front.is_loopback", lambda host: False)
    with Server(no_exports, port=0) as server:
        health, name = f"{server.url}/health", "example.com"
        assert ask(health, Host=name).status == 200
        assert ask(health, Host=name, Origin=f"http://{name}").status == 403


def test_metrics_count_calls_but_hold_no_callers_text(presets, url, small):
    def counts():
        return [
            metric(presets, "gln_requests_total", front="http", model="upscale", code="OK"),
            metric(presets, "gln_requests_total", code="NOT_FOUND"),
            metric(presets, "gln_request_seconds_count", model="upscale"),
        ]

    before = counts()
    ask(url, file_of(small))
    ask(f"{presets.url}/v1/models/somebody:predict", {"inputs": []})
    assert counts() == [count + 1 for count in before]
    assert b"somebody" not in ask(f"{presets.url}/monitoring/prometheus/metrics").body


def test_the_description_lists_routes_and_options_that_exist(presets, url, small):
    paths = ask(f"{presets.url}/openapi.json").json["paths"]
    for path, methods in paths.items():
        answer = ask(presets.url + path.format(name="upscale", version=1), methods.get("post"))
        assert answer.status == (400 if "post" in methods else 200)
        assert ask(answer.url).status == (405 if "post" in methods else 200)
    parameters = paths["/v1/upscale"]["post"]["parameters"]
    known = ask(f"{url}?other=1", b"").json["error"].partition("there are ")[2]
    assert ", ".join(each["name"] for each in parameters) == known
    for name in parameters[-1]["schema"]["enum"]:
        answer = ask(f"{url}?format={name}&fast=1", file_of(small))
        assert answer.status == 200
        assert answer.headers["Content-Type"].startswith("image/")


SERVING_PAGE = (Path(__file__).parents[2] / "docs/serving.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"```(sh|js|python)\n([^`]*big\.png[^`]*)```", SERVING_PAGE)


@pytest.mark.parametrize(("language", "program"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_pages_examples(presets, tmp_path, language, program):
    runner = {
        "sh": ["bash", "-c"],
        "js": ["node", "--input-type=module", "-e"],
        "python": [sys.executable, "-c"],
    }[language]
    tools = [runner[0], *re.findall(r"\b(curl|grpcurl|jq) ", program)]
    if not all(map(shutil.which, tools)):
        pytest.skip(f"needs {tools}")
    (tmp_path / "samples").symlink_to(Path(__file__).parents[2] / "samples")
    program = program.replace("127.0.0.1:8500", presets.address)
    subprocess.run(
        [*runner, program.replace("http://127.0.0.1:8501", presets.url)], cwd=tmp_path, check=True
    )
    source = Image.open(tmp_path / re.search(r"samples/[\w.]+", program)[0])
    assert Image.open(tmp_path / "big.png").width == source.width * (
        2 if "scale=2" in program else 4
    )
