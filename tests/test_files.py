"""Files as people really have them, through the command."""

from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tensorflow as tf
import tifffile
from PIL import ExifTags, Image, ImageCms, ImageSequence
from references import largest_difference, psnr

from keras_gln import upscale

Tag = ExifTags.Base
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.fixture(scope="module")
def picture(photo):
    return photo.crop((40, 0, 120, 64))


def located(orientation=1):
    exif = Image.Exif()
    exif.update({Tag.Make: "Acme", Tag.Orientation: orientation})
    exif[Tag.GPSInfo] = {ExifTags.GPS.GPSLatitude: (51.0, 30.0, 0.0)}
    return exif.tobytes()


@pytest.mark.parametrize("suffix", ["webp", "TIFF", "bmp", "gif", "HEIC", "JPG", "avif"])
def test_each_format_is_read_and_written(gln, picture, suffix):
    picture.save(f"Zoë 顔.{suffix}")
    assert "1 face found" in gln("upscale", f"Zoë 顔.{suffix}", "-o", "out").out
    expected = upscale(np.asarray(Image.open(f"Zoë 顔.{suffix}").convert("RGB")))
    np.testing.assert_array_equal(Image.open("out/Zoë 顔.png"), expected)
    assert gln("upscale", f"Zoë 顔.{suffix}", "-o", f"big.{suffix}").status == 0
    assert psnr(expected, Image.open(f"big.{suffix}").convert("RGB")) > 33


@pytest.mark.parametrize("suffix", ["jpg", "heic", "webp"])
def test_a_photo_taken_sideways_comes_out_upright(gln, picture, suffix):
    picture.transpose(Image.Transpose.ROTATE_90).save(f"a.{suffix}", exif=located(6), quality=98)
    assert "1 face found" in gln("upscale", f"a.{suffix}", "-o", "big.png", "--keep-metadata").out
    assert psnr(upscale(picture), Image.open("big.png")) > 28
    assert Tag.Orientation not in Image.open("big.png").getexif()


@pytest.mark.parametrize("name", ["big.png", "big.jpg", "big.tif", "big.webp"])
def test_the_profile_is_always_kept_and_location_only_on_request(gln, small, name):
    small.save("a.jpg", exif=located(), icc_profile=SRGB, xmp=b"<x>Acme</x>", comment="Acme")
    assert gln("upscale", "a.jpg", "-o", name).status == 0
    assert Image.open(name).info["icc_profile"] == SRGB
    assert Tag.GPSInfo not in Image.open(name).getexif()
    assert b"Acme" not in Path(name).read_bytes()

    assert gln("upscale", "a.jpg", "-o", name, "--keep-metadata").status == 0
    with Image.open(name) as result:
        assert result.getexif()[Tag.Make] == "Acme"
        assert result.getexif().get_ifd(Tag.GPSInfo)[ExifTags.GPS.GPSLatitude] == (51, 30, 0)


def test_a_grey_palette_stays_grey(gln, picture):
    picture.convert("L").quantize(16).save("a.gif")
    assert gln("upscale", "a.gif", "-o", "out").status == 0
    assert Image.open("out/a.png").mode == "L"


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_sixteen_bits_stay_sixteen_bits(gln, suffix, channels):
    levels = np.random.default_rng(0).integers(30_000, 30_200, (20, 24, channels), np.uint16)
    if suffix == "png":
        Path("a.png").write_bytes(tf.io.encode_png(levels).numpy())
    else:
        colours = "rgb" if channels > 1 else "minisblack"
        tifffile.imwrite("a.tif", levels.squeeze(), photometric=colours, compression="lzw")
    assert gln("upscale", f"a.{suffix}", "-o", f"big.{suffix}").status == 0
    np.testing.assert_array_equal(
        np.atleast_3d(imagecodecs.imread(f"big.{suffix}")), upscale(levels)
    )


@pytest.mark.parametrize("planes", ["contig", "separate"])
def test_a_deep_tiff_is_turned_upright_however_it_is_laid_out(gln, planes):
    levels = np.random.default_rng(0).integers(30_000, 30_200, (20, 24, 3), np.uint16)
    stored = np.moveaxis(np.rot90(levels), -1, 0 if planes == "separate" else -1)
    tags = [(Tag.Orientation.value, "H", 1, 6)]
    tifffile.imwrite("a.tif", stored, photometric="rgb", planarconfig=planes, extratags=tags)
    assert gln("upscale", "a.tif", "-o", "big.png").status == 0
    np.testing.assert_array_equal(imagecodecs.imread("big.png"), upscale(levels))


def test_a_cmyk_jpeg_keeps_its_colours(gln, picture):
    picture.convert("CMYK").save("a.jpg", quality=98)
    assert gln("upscale", "a.jpg", "-o", "out").status == 0
    assert psnr(upscale(picture), Image.open("out/a.png")) > 33


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_transparency_turns_white_in_a_jpeg(gln, small, mode):
    cut_out = np.array(small.convert(mode))
    cut_out[:, :12] = 0
    Image.fromarray(cut_out).save("a.png")
    assert gln("upscale", "a.png", "-o", "big.jpg").status == 0
    result = np.asarray(Image.open("big.jpg"))
    assert result[:, :32].min() >= 254
    assert psnr(result[:, 80:], np.asarray(upscale(small.convert(mode[:-1])))[:, 80:]) > 28


@pytest.mark.parametrize(
    "names", [("a.gif", "out/a.png"), ("a.png", "b.gif"), ("a.webp", "b.webp")]
)
def test_an_animation_keeps_its_frames_and_their_timing(gln, small, names):
    frames = [small.rotate(degrees) for degrees in (0, 10, 20)]
    frames[0].save(
        names[0], save_all=True, append_images=frames[1:], duration=[50, 120, 80], loop=3
    )
    assert gln("upscale", names[0], "-o", names[1].removesuffix("/a.png")).status == 0
    given, result = map(Image.open, names)
    assert (result.n_frames, result.info["loop"]) == (3, 3)
    for before, after in zip(*map(ImageSequence.Iterator, (given, result)), strict=True):
        assert psnr(upscale(before.convert("RGB")), after.convert("RGB")) > 30
        assert after.info["duration"] == before.info["duration"]
    assert gln("upscale", names[0], "-o", "still.jpg").failed_with("cannot hold 3 frames")


def test_no_page_of_a_tiff_is_dropped(gln, small):
    small.save("a.tif", save_all=True, append_images=[small.resize((20, 24))])
    assert gln("upscale", "a.tif", "-o", "out").failed_with("pages of different sizes")
    assert gln("upscale", "a.tif", "-o", "big.tif").status == 0
    assert [page.size for page in ImageSequence.Iterator(Image.open("big.tif"))] == [
        (128, 128),
        (80, 96),
    ]


def test_the_preview_in_a_phones_jpeg_is_no_second_frame(gln, small):
    small.save("a.jpg", "MPO", save_all=True, append_images=[small.resize((8, 8))])
    assert gln("upscale", "a.jpg", "-o", "big.bmp").status == 0
    assert largest_difference(Image.open("big.bmp"), upscale("a.jpg")) == 0
