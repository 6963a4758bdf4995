"""A result prints at the size of its input."""

import io
import math

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import ExifTags, Image

from keras_gln.media.metadata import enlarged_info
from keras_gln.media.opening import check_readable
from keras_gln.media.source import Source
from keras_gln.media.writing import save_picture

pillow_heif.register_heif_opener()

Tag = ExifTags.Base
FAX = 204, 98
IN_EXIF = ("webp", "avif", "heic")


def exif_of(**tags):
    exif = Image.Exif()
    exif.update({Tag[name]: value for name, value in tags.items()})
    return exif.tobytes()


def dpi_of(name):
    with Image.open(name) as picture:
        if not name.endswith(IN_EXIF):
            return picture.info.get("dpi")
        exif = picture.getexif()
        assert exif[Tag.ResolutionUnit] == 2
        return exif[Tag.XResolution], exif[Tag.YResolution]


@pytest.mark.parametrize(
    ("name", "options", "dpi"),
    [
        *((name, {"dpi": FAX}, FAX) for name in ("PNG", "JPEG", "TIFF", "BMP")),
        *(
            (name, {"exif": exif_of(XResolution=204, YResolution=98)}, FAX)
            for name in ("JPEG", "WEBP", "AVIF", "HEIF", "PNG")
        ),
        ("TIFF", {"resolution_unit": 3, "x_resolution": 100, "y_resolution": 50}, (254, 127)),
        ("TIFF", {"dpi": FAX, "exif": exif_of(Orientation=6)}, FAX[::-1]),
        ("JPEG", {"dpi": FAX, "exif": exif_of(Orientation=8)}, FAX[::-1]),
        ("TIFF", {}, None),
        ("TIFF", {"resolution_unit": 1, "resolution": 72}, None),
        ("JPEG", {"exif": exif_of(Make="Acme")}, None),
        ("JPEG", {"exif": exif_of(XResolution=math.inf, YResolution=0)}, None),
        ("PNG", {}, None),
    ],
)
def test_dpi_is_read_where_it_is_stated_and_never_made_up(small, name, options, dpi):
    small.copy().save(file := io.BytesIO(), name, **options)
    assert Source.of(file, check_readable).info.get("dpi") == pytest.approx(dpi, abs=0.02)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "bmp", *IN_EXIF])
def test_dpi_is_multiplied_by_the_scale_on_each_axis(convert, upscale, small, suffix):
    small.save("fax.tif", dpi=FAX)
    assert convert("fax.tif", f"command.{suffix}").status == 0
    upscale("fax.tif", 2).save(f"library.{suffix}")
    assert dpi_of(f"command.{suffix}") == pytest.approx((816, 392), abs=0.02)
    assert dpi_of(f"library.{suffix}") == pytest.approx((408, 196), abs=0.02)


def test_each_page_keeps_its_own_dpi(convert, small):
    with tifffile.TiffWriter("a.tif") as file:
        for dpi in (FAX, (300, 300)):
            file.write(np.asarray(small), resolution=dpi)
    assert convert("a.tif", "big.tif").status == 0
    with tifffile.TiffFile("big.tif") as file:
        assert [page.resolution for page in file.pages] == [(816, 392), (1200, 1200)]


def test_a_dpi_that_no_jpeg_could_state_is_dropped():
    assert enlarged_info({"dpi": (300, 150)}, 4) == {"dpi": (1200, 600)}
    assert enlarged_info({"dpi": (9600, 9600), "exif": b"a"}, 8) == {"exif": b"a"}


def test_a_tiff_has_its_resolution_tags_even_without_a_dpi(gln, upscale, small):
    with open("written.tif", "wb") as file:
        save_picture(np.asarray(small), file, ".tif")
    upscale(small).save("saved.tif")
    for name in ("written.tif", "saved.tif"):
        with tifffile.TiffFile(name) as file:
            tags = file.pages.first.tags
            found = [tags[key].value for key in ("XResolution", "YResolution", "ResolutionUnit")]
        assert found == [(1, 1), (1, 1), 1]


@pytest.mark.parametrize("option", [{"dpi": (50, 50)}, {"resolution": 50}])
@pytest.mark.parametrize("given", [{}, {"dpi": FAX}])
def test_the_callers_own_dpi_wins(gln, upscale, small, given, option):
    small.save("a.png", **given)
    upscale("a.png").save("big.tif", **option)
    assert dpi_of("big.tif") == (50, 50)
