"""A result looks as its input does, however the input states its colours."""

import io
import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, PngImagePlugin

BT2020_PQ = bytes([9, 16, 0, 1])
P3_TO_SRGB = [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]


def write_flat(name, level, **chunks):
    info = PngImagePlugin.PngInfo()
    for chunk, body in chunks.items():
        info.add(chunk.encode(), body)
    Image.new("L" if isinstance(level, int) else "RGB", (16, 16), level).save(name, pnginfo=info)


def shown(name):
    """The middle pixel in sRGB, as a viewer that knows only profiles shows it."""
    picture = Image.open(name)
    if profile := picture.info.get("icc_profile"):
        screen = ImageCms.createProfile("sRGB")
        picture = ImageCms.profileToProfile(picture, io.BytesIO(profile), screen, outputMode="RGB")
    return picture.convert("RGB").getpixel((32, 32))


def srgb(light):
    return 255 * (1.055 * np.asarray(light) ** (1 / 2.4) - 0.055)


@pytest.mark.parametrize("suffix", ["png", "heic", "avif"])
def test_an_hdr_pictures_tag_is_kept(convert, upscale, small, suffix):
    if suffix == "png":
        write_flat("a.png", (130, 130, 130), cICP=BT2020_PQ)
    elif suffix == "heic":
        tags = {"color_primaries": 9, "transfer_characteristics": 16}
        pillow_heif.from_pillow(small).save("a.heic", **tags)
    else:
        encoded = imagecodecs.avif_encode(np.asarray(small), primaries=9, transfer=16)
        Path("a.avif").write_bytes(encoded)
    for name in ("big.png", "big.heic", "big.jpg"):
        assert convert(f"a.{suffix}", name).status == 0
    upscale(f"a.{suffix}").save("saved.png")
    assert b"cICP" + BT2020_PQ in Path("big.png").read_bytes()
    assert b"cICP" + BT2020_PQ in Path("saved.png").read_bytes()
    assert b"nclx" + struct.pack(">HH", 9, 16) in Path("big.heic").read_bytes()
    assert "icc_profile" in Image.open("big.jpg").info


@pytest.mark.parametrize("suffix", ["jpg", "tif", "bmp", "gif"])
@pytest.mark.parametrize(
    ("chunks", "level", "light"),
    [
        ({"cICP": BT2020_PQ}, (130, 130, 130), [101.7 / 203] * 3),  # in cd/m², of HDR's white
        ({"cICP": bytes([9, 18, 0, 1])}, (128, 128, 128), [51.2 / 203] * 3),
        ({"cICP": bytes([12, 8, 0, 1])}, (153, 51, 102), np.dot(P3_TO_SRGB, [0.6, 0.2, 0.4])),
        ({"gAMA": struct.pack(">I", 100_000)}, 51, [0.2] * 3),
    ],
)
def test_a_format_without_such_tags_shows_the_same_colour(convert, chunks, level, light, suffix):
    write_flat("a.png", level, **chunks)
    assert convert("a.png", f"big.{suffix}").status == 0
    assert shown(f"big.{suffix}") == pytest.approx(srgb(light), abs=3)


def test_tags_that_say_srgb_add_no_profile(convert):
    write_flat("a.png", (10, 100, 200), gAMA=struct.pack(">I", 45_455))
    assert convert("a.png", "big.jpg").status == 0
    assert "icc_profile" not in Image.open("big.jpg").info
