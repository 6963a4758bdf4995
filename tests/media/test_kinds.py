"""What a file is taken for, and the one cause that is given when it cannot be read."""

import io
import struct
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image
from references import largest_difference, psnr
from videos import recording, write_video

from keras_gln import InputError
from keras_gln.media.source import Source

CAUSES = ("damaged", "known format", "PDF", "raw file", "a video", "vector", "Photoshop", "empty")
needs_jpeg_xl = pytest.mark.skipif(
    not hasattr(imagecodecs, "jpegxl_info"), reason="imagecodecs is too old on this Python"
)


def encoded(picture, name, **options):
    picture.save(file := io.BytesIO(), name, **options)
    return file.getvalue()


def photoshop(picture, bits=8, is_merged=True):
    version = b"8BIM" + struct.pack(">HHIIBx", 1057, 0, 6, 1, is_merged)
    header = struct.pack(">4sH6xHIIHH", b"8BPS", 1, 3, picture.height, picture.width, bits, 3)
    planes = np.moveaxis(np.asarray(picture), -1, 0).repeat(bits // 8).tobytes()
    return header + struct.pack(">II", 0, len(version)) + version + bytes(6) + planes


def dng(picture):
    """Its only picture is linear, and would pass for a dark photo."""
    version = (50706, "B", 4, (1, 4, 0, 0))
    tifffile.imwrite(file := io.BytesIO(), np.asarray(picture), extratags=[version])
    return file.getvalue()


def causes_in(message):
    return [cause for cause in CAUSES if cause in str(message)]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda picture: encoded(picture, "PDF"), "PDF"),
        (lambda picture: encoded(picture, "EPS"), "vector"),
        (lambda picture: b'<?xml version="1.0"?>\n<svg/>', "vector"),
        (dng, "raw file"),
        (lambda picture: b"FUJIFILMCCD-RAW 0201" + encoded(picture, "JPEG"), "raw file"),
        (lambda picture: photoshop(picture, bits=16), "Photoshop"),
        (lambda picture: encoded(picture, "PNG")[:20], "damaged"),
        (lambda picture: encoded(picture, "JPEG")[:20], "damaged"),
        (lambda picture: encoded(picture, "TIFF")[:20], "damaged"),
        (lambda picture: encoded(picture, "WEBP")[:20], "damaged"),
    ],
)
def test_a_picture_that_cannot_be_read_is_named_with_one_cause(
    convert, upscale, small, make, cause
):
    Path("in").mkdir()
    Path("in/download").write_bytes(make(small))
    finished = convert("in", "out")
    assert finished.failed_with("download")
    assert causes_in(finished.errors[0]) == [cause]
    with pytest.raises(InputError) as raised:
        upscale(make(small))
    assert causes_in(raised.value) == [cause]


@pytest.mark.parametrize(
    ("name", "stored", "cause"),
    [
        ("a.jpg", b"<html>404</html>", "known format"),
        ("a.mp4", b"<html>404</html>", "known format"),
        ("a.mp4", b"\0\0\0\x20ftypisom", "damaged"),
        ("a.jpg", b"", "empty"),
    ],
)
def test_a_failed_download_gets_one_cause(convert, name, stored, cause):
    Path(name).write_bytes(stored)
    assert [causes_in(line) for line in convert(name, "out").errors] == [[cause]]


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *((f"a.{suffix}", "libx264") for suffix in ("mp4", "mov", "mkv", "ts", "m2ts", "flv")),
        *((f"a.{suffix}", "mpeg2video") for suffix in ("avi", "mpg", "wmv")),
    ],
)
def test_a_video_given_as_a_picture_is_called_a_video(gln, upscale, small, name, codec):
    write_video(name, [np.asarray(small)] * 2, codec)
    with pytest.raises(InputError, match="upscale_video") as raised:
        upscale(name)
    assert causes_in(raised.value) == ["a video"]


def test_a_folders_pictures_are_found_by_content_and_the_rest_stays_quiet(convert, small):
    Path("in").mkdir()
    names = ["AVIF", "BMP", "GIF", "JPEG", "JPEG2000", "PNG", "PPM", "QOI", "TIFF", "WEBP"]
    for name in names:
        small.save(f"in/{name}", name)
    Path("in/layers.psd").write_bytes(photoshop(small))
    small.save("in/texture.dds")
    for text in ("BMW service", "MMORPG", "P1 is urgent", "the wide world", "<?xml?><a/>", ""):
        Path(f"in/{len(text)}.txt").write_text(text * 50)
    with recording("in/song.m4a") as made:
        made.sound()
    finished = convert("in", "out")
    assert (finished.status, finished.errors) == (0, [])
    assert sorted(path.stem for path in Path("out").glob("[!.]*")) == [*names, "layers", "texture"]
    assert largest_difference(Image.open("out/layers.png"), Image.open("out/PNG.png")) == 0


def test_an_icon_in_a_folder_is_named_as_left_out(convert, small):
    Path("in").mkdir()
    small.save("in/a.png")
    small.save("in/favicon.ico")
    finished = convert("in", "out")
    assert finished.status == 0
    assert ["favicon.ico" in line for line in finished.errors] == [True]
    assert convert("in/favicon.ico", "out").status == 0


def test_a_photoshop_file_of_layers_alone_is_not_read_as_white(convert, small):
    Path("a.psd").write_bytes(photoshop(small, is_merged=False))
    assert convert("a.psd", "out").failed_with("a.psd", "only layers")


def test_a_bursts_other_pictures_are_named_as_left_out(convert, upscale, small):
    burst = pillow_heif.from_pillow(small.rotate(90))
    burst.add_from_pillow(small)
    burst.save("a.heic", quality=95, primary_index=1)
    finished = convert("a.heic", "big.png")
    assert finished.status == 0
    assert ["a.heic: it holds 2 pictures" in line for line in finished.errors] == [True]
    assert psnr(upscale(small), Image.open("big.png")) > 28


@pytest.mark.parametrize(("kind", "warnings"), [(0x020002, 1), (0x010001, 0)])
def test_a_stereo_jpegs_other_view_is_named_but_a_preview_is_not(convert, small, kind, warnings):
    stored = bytearray(encoded(small, "MPO", save_all=True, append_images=[small]))
    first_entry = stored.index(struct.pack("<I", 0x030000), stored.index(b"MPF\0") + 50)
    struct.pack_into("<I", stored, first_entry + 16, kind)
    Path("a.mpo").write_bytes(stored)
    assert ["2 pictures" in line for line in convert("a.mpo", "out").errors] == [True] * warnings


@needs_jpeg_xl
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("bits", [8, 10, 16])
def test_jpeg_xl_is_read_at_its_own_depth(convert, upscale, bits, channels):
    dtype = np.uint8 if bits == 8 else np.uint16
    levels = np.random.default_rng(0).integers(1, 2**bits, (20, 24, channels), dtype)
    options = {"bitspersample": bits, "lossless": True, "transfer": 13}
    Path("a.jxl").write_bytes(imagecodecs.jpegxl_encode(levels.squeeze(), **options))
    assert convert("a.jxl", "big.png").status == 0
    filled = np.rint(levels * (np.iinfo(dtype).max / (2**bits - 1))).astype(dtype)
    np.testing.assert_array_equal(np.atleast_3d(imagecodecs.imread("big.png")), upscale(filled))
    assert "icc_profile" not in Image.open("big.png").info


@needs_jpeg_xl
def test_a_jpeg_that_was_packed_as_jpeg_xl_keeps_its_profile_and_stands_upright(upscale, picture):
    exif, profile = Image.Exif(), imagecodecs.cms_profile("adobergb")
    exif[274] = 6
    jpeg = encoded(picture, "JPEG", quality=95, subsampling=0, icc_profile=profile, exif=exif)
    result = upscale(bytes(imagecodecs.jpegxl_encode_jpeg(jpeg)))
    assert psnr(upscale(jpeg), result) > 35
    assert result.info["icc_profile"] == profile


@needs_jpeg_xl
def test_jpeg_xl_that_cannot_be_read_whole_is_refused(upscale, small):
    levels = np.asarray(small)
    for stored, cause in (
        (imagecodecs.jpegxl_encode(levels)[:-100], "damaged"),
        (imagecodecs.jpegxl_encode(np.stack([levels, levels[::-1]])), "animation"),
        (imagecodecs.jpegxl_encode(levels / np.float32(255)), "8 or 16"),
    ):
        with pytest.raises(InputError, match=cause):
            upscale(stored)


def test_jpeg_xl_is_refused_where_its_colours_cannot_be_known(upscale, small, monkeypatch):
    stored = imagecodecs.jpegxl_encode(np.asarray(small))
    monkeypatch.setitem(sys.modules, "imagecodecs", object())
    with pytest.raises(InputError, match=r"Python 3\.12"):
        upscale(stored)


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("name", ["AVIF", "BMP", "GIF", "JPEG", "PNG", "TIFF", "WEBP"])
def test_spoilt_bytes_give_a_picture_or_one_cause(small, name):
    exif, rng = Image.Exif(), np.random.default_rng(0)
    exif.update({274: 6, 282: 300, 283: 300})
    whole = np.frombuffer(encoded(small.copy(), name, exif=exif), np.uint8)
    refusals = []

    def check_small(width, height):
        if width * height > 10**6:
            raise InputError("too large")

    for _ in range(60):
        spoilt = whole.copy()
        spoilt[rng.integers(0, 200, 2)] = rng.integers(0, 256, 2)
        try:
            Source.of(spoilt.tobytes(), check_small, keep_metadata=True)
        except InputError as error:
            refusals.append(causes_in(error))
    assert max(map(len, refusals)) == 1
