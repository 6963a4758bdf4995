"""Still pictures as people really have them."""

import io
import pickle
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms
from references import largest_difference, psnr

from keras_gln import InputError
from keras_gln.media.opening import check_readable
from keras_gln.media.source import Source
from keras_gln.media.writing import save_picture, write_picture

pillow_heif.register_heif_opener()

Tag = ExifTags.Base
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def located(orientation=1):
    exif = Image.Exif()
    exif.update({Tag.Make: "Acme", Tag.Orientation: orientation})
    exif[Tag.GPSInfo] = {ExifTags.GPS.GPSLatitude: (51.0, 30.0, 0.0)}
    return exif.tobytes()


def is_described(name):
    with Image.open(name) as result:
        exif = result.getexif()
        latitude = exif.get_ifd(Tag.GPSInfo).get(ExifTags.GPS.GPSLatitude)
        found = result.info.get("icc_profile"), exif.get(Tag.Make), latitude
    return found == (SRGB, "Acme", (51, 30, 0))


def deep_levels(channels):
    return np.random.default_rng(0).integers(30_000, 30_200, (20, 24, channels), np.uint16)


@pytest.mark.parametrize("suffix", ["webp", "TIFF", "bmp", "gif", "HEIC", "JPG", "avif", "jp2"])
def test_each_format_is_read_and_written(convert, upscale, picture, suffix):
    picture.save(f"Zoë 顔.{suffix}")
    assert convert(f"Zoë 顔.{suffix}", "out").status == 0
    expected = upscale(np.asarray(Image.open(f"Zoë 顔.{suffix}").convert("RGB")))
    np.testing.assert_array_equal(Image.open("out/Zoë 顔.png"), expected)
    assert convert(f"Zoë 顔.{suffix}", f"big.{suffix}").status == 0
    assert psnr(expected, Image.open(f"big.{suffix}").convert("RGB")) > 33


@given(
    st.sampled_from([".png", ".tif"]),
    st.sampled_from([np.uint8, np.uint16]),
    st.tuples(st.integers(1, 700), st.integers(1, 700), st.integers(1, 4)),
    st.booleans(),
)
def test_a_lossless_format_holds_any_levels(suffix, dtype, shape, is_turned):
    levels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    levels = np.rot90(levels, is_turned)
    file = io.BytesIO()
    save_picture(levels, file, suffix)
    file.seek(0)
    stored = imagecodecs.png_decode(file.read()) if suffix == ".png" else tifffile.imread(file)
    np.testing.assert_array_equal(stored.reshape(levels.shape), levels, strict=True)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp", ".bmp"])
def test_grey_with_a_stride_of_zero_is_written(picture, suffix):
    grey, file = np.asarray(picture.convert("L")), io.BytesIO()
    save_picture(np.atleast_3d(grey), file, suffix)
    assert psnr(grey, Image.open(file).convert("L")) > 35


@pytest.mark.parametrize(
    ("stored_as", "name"), [("JPEG", "a.png"), ("PNG", "a.mp4"), ("HEIF", "a")]
)
def test_content_and_not_the_name_says_what_a_file_is(convert, upscale, small, stored_as, name):
    small.save(name, stored_as)
    assert convert(name, "big.png").status == 0
    assert largest_difference(Image.open("big.png"), upscale(Image.open(name))) == 0


@pytest.mark.parametrize("suffix", ["jpg", "heic", "webp", "avif", "tif", "png"])
def test_a_photo_taken_sideways_comes_out_upright(convert, upscale, picture, suffix):
    picture.transpose(Image.Transpose.ROTATE_90).save(
        f"a.{suffix}", exif=located(6), **({} if suffix == "tif" else {"quality": 98})
    )
    assert convert(f"a.{suffix}", "big.png", "--keep-metadata").status == 0
    assert psnr(upscale(picture), Image.open("big.png")) > 28
    assert Tag.Orientation not in Image.open("big.png").getexif()


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp", "avif", "heic"])
def test_the_profile_is_always_kept_and_location_only_on_request(convert, upscale, small, suffix):
    small.save("a.jpg", exif=located(), icc_profile=SRGB, xmp=b"<x>Acme</x>", comment="Acme")
    convert("a.jpg", f"command.{suffix}")
    upscale("a.jpg").save(f"library.{suffix}")
    for name in (f"command.{suffix}", f"library.{suffix}"):
        assert Image.open(name).info["icc_profile"] == SRGB
        assert Tag.GPSInfo not in Image.open(name).getexif()
        assert b"Acme" not in Path(name).read_bytes()

    convert("a.jpg", f"kept.{suffix}", "--keep-metadata")
    pickle.loads(pickle.dumps(upscale("a.jpg", keep_metadata=True))).save(f"saved.{suffix}")
    assert is_described(f"kept.{suffix}")
    assert is_described(f"saved.{suffix}")


def test_a_deep_colour_tiff_holds_metadata_too(gln):
    with open("a.tif", "wb") as file:
        save_picture(deep_levels(3), file, ".tif", {"exif": located(), "icc_profile": SRGB})
    assert is_described("a.tif")
    np.testing.assert_array_equal(tifffile.imread("a.tif"), deep_levels(3))


def test_a_grey_palette_stays_grey(convert, picture):
    picture.convert("L").quantize(16).save("a.gif")
    assert convert("a.gif", "out").status == 0
    assert Image.open("out/a.png").mode == "L"


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_sixteen_bits_stay_sixteen_bits(convert, upscale, suffix, channels):
    levels = deep_levels(channels)
    if suffix == "png":
        imagecodecs.imwrite("a.png", levels)
    else:
        options = {"photometric": "rgb" if channels > 2 else "minisblack", "compression": "lzw"}
        extra = ["unassalpha"] * (channels % 2 == 0)
        tifffile.imwrite("a.tif", levels.squeeze(), extrasamples=extra, **options)
    assert convert(f"a.{suffix}", f"big.{suffix}").status == 0
    result = np.atleast_3d(imagecodecs.imread(f"big.{suffix}"))
    np.testing.assert_array_equal(result, upscale(levels))


@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize("photometric", ["miniswhite", "minisblack", "rgb"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_a_tiff_of_any_depth_is_like_one_of_8_bits(gln, upscale, small, bits, photometric, order):
    shallow = np.asarray(small if photometric == "rgb" else small.convert("L"))
    shares = 1 - shallow / 255 if photometric == "miniswhite" else shallow / 255
    write_tiff("a.tif", np.rint(shares * (2**bits - 1)).astype(int), bits, photometric, order)
    result = np.asarray(upscale("a.tif"))
    assert psnr(upscale(shallow), result / (np.iinfo(result.dtype).max / 255)) > 45


def write_tiff(name, levels, bits, photometric, order):
    """The bits are packed here, since tifffile writes only whole bytes."""
    stored = levels.astype(f"{order}u{1 if bits == 8 else 2}")
    tifffile.imwrite(name, stored, photometric=photometric, byteorder=order, metadata=None)
    if bits % 8:
        digits = (levels[..., None] >> np.arange(bits)[::-1] & 1).reshape(len(levels), -1)
        packed = np.packbits(digits.astype(np.uint8), axis=1).tobytes()
        with tifffile.TiffFile(name, mode="r+") as file:
            page = file.pages.first
            page.tags["BitsPerSample"].overwrite((bits,) * page.samplesperpixel)
            page.tags["StripByteCounts"].overwrite(len(packed))
            file.filehandle.seek(page.dataoffsets[0])
            file.filehandle.write(packed)


@pytest.mark.parametrize(("bits", "photometric"), [(12, "minisblack"), (16, "miniswhite")])
def test_a_deep_tiff_that_pillow_has_decoded_is_read_alike(gln, upscale, bits, photometric):
    write_tiff("a.tif", deep_levels(1)[..., 0] >> (16 - bits), bits, photometric, "<")
    opened = Image.open("a.tif")
    opened.load()
    assert largest_difference(upscale(opened), upscale("a.tif")) == 0


def test_alpha_that_is_multiplied_in_is_taken_out(convert, upscale):
    levels = deep_levels(4)
    stored = np.dstack([np.rint(levels[..., :3] * (levels[..., 3:] / 0xFFFF)), levels[..., 3]])
    tifffile.imwrite("a.tif", stored.astype(np.uint16), photometric="rgb", extrasamples=[1])
    assert convert("a.tif", "big.tif").status == 0
    assert largest_difference(tifffile.imread("big.tif"), upscale(levels)) < 257


@pytest.mark.parametrize("planes", ["contig", "separate"])
def test_a_deep_tiff_is_turned_upright_however_it_is_laid_out(convert, upscale, planes):
    stored = np.moveaxis(np.rot90(deep_levels(3)), -1, 0 if planes == "separate" else -1)
    tags = [(Tag.Orientation.value, "H", 1, 6)]
    tifffile.imwrite("a.tif", stored, photometric="rgb", planarconfig=planes, extratags=tags)
    assert convert("a.tif", "big.png").status == 0
    np.testing.assert_array_equal(imagecodecs.imread("big.png"), upscale(deep_levels(3)))


@pytest.mark.parametrize("shape", [(8, 8), (8, 8, 3)])
def test_a_floating_point_tiff_is_refused(convert, shape):
    colours = "rgb" if len(shape) == 3 else "minisblack"
    tifffile.imwrite("a.tif", np.ones(shape, np.float32), photometric=colours)
    assert convert("a.tif", "out").failed_with("a.tif", "8 or 16")


@pytest.mark.parametrize("suffix", ["heic", "avif"])
def test_ten_bits_are_not_cut_to_eight(convert, suffix):
    ramp = np.broadcast_to(np.linspace(400, 440, 64)[:, None], (32, 64, 3)).astype(np.uint16)
    if suffix == "heic":
        pillow_heif.encode("RGB;16", (64, 32), (ramp << 6).tobytes(), "a.heic", quality=-1)
    else:
        Path("a.avif").write_bytes(imagecodecs.avif_encode(ramp, bitspersample=10))
    assert convert(f"a.{suffix}", "big.png").status == 0
    result = imagecodecs.imread("big.png")
    assert result.dtype == np.uint16
    assert result.mean() / 0xFFFF == pytest.approx(ramp.mean() / 1023, abs=0.002)


@pytest.mark.parametrize("thumbnail_first", [False, True])
def test_a_tiffs_thumbnail_is_no_page(convert, upscale, small, thumbnail_first):
    pages = [(small, 0), (small.resize((8, 8)), 1)][:: -1 if thumbnail_first else 1]
    with tifffile.TiffWriter("a.tif") as file:
        for page, kind in pages:
            file.write(np.asarray(page), subfiletype=kind)
    assert convert("a.tif", "out").status == 0
    assert largest_difference(Image.open("out/a.png"), upscale(small)) == 0


def test_the_preview_of_a_raw_file_is_not_taken_for_the_photo(convert, small):
    with tifffile.TiffWriter("a.dng") as file:
        file.write(np.asarray(small), subfiletype=1, subifds=1)
        file.write(np.zeros((64, 64), np.uint16))
    assert convert("a.dng", "out").failed_with("a.dng", "preview")


def test_the_preview_in_a_phones_jpeg_is_no_second_frame(convert, upscale, small):
    small.save("a.jpg", "MPO", save_all=True, append_images=[small.resize((8, 8))])
    assert convert("a.jpg", "big.bmp").status == 0
    assert largest_difference(Image.open("big.bmp"), upscale("a.jpg")) == 0


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_that_lacks_its_end_is_cut_short(gln, upscale, picture, options):
    picture.save("whole.jpg", quality=90, **options)
    whole = Path("whole.jpg").read_bytes()
    for missing in (1, 2, 12, 100, len(whole) // 2, len(whole) - 300):
        Path("a.jpg").write_bytes(whole[:-missing])
        with pytest.raises(InputError, match=r"a\.jpg: .*cut short"):
            upscale("a.jpg")


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_a_progressive_jpeg_that_ends_between_two_scans_is_cut_short(gln, upscale, picture, mode):
    picture.convert(mode).save("whole.jpg", progressive=True)
    whole = Path("whole.jpg").read_bytes()
    for end in (whole.rindex(b"\xff\xc4"), whole.rindex(b"\xff\xda")):
        Path("a.jpg").write_bytes(whole[:end])
        with pytest.raises(InputError, match="cut short"):
            upscale("a.jpg")


def test_a_folder_may_hold_the_rarer_picture_formats(convert, small):
    Path("in").mkdir()
    suffixes = ["dib", "j2k", "jpf", "jpx", "mpo", "pbm", "pcx", "pnm", "qoi", "tga"]
    for suffix in suffixes:
        small.save(f"in/{suffix}.{suffix}")
    assert convert("in", "out").status == 0
    assert sorted(path.stem for path in Path("out").glob("[!.]*")) == suffixes


@pytest.mark.parametrize("suffix", ["png", "tif", "webp", "gif", "heic", "avif", "bmp", "jp2"])
def test_a_picture_that_is_cut_short_is_named_as_damaged(convert, picture, suffix):
    picture.save(path := Path(f"a.{suffix}"))
    path.write_bytes(path.read_bytes()[:-200])
    assert convert(path, "out").failed_with(path, "damaged")


def test_a_cmyk_jpeg_keeps_its_colours(convert, upscale, picture):
    picture.convert("CMYK").save("a.jpg", quality=98)
    assert convert("a.jpg", "out").status == 0
    assert psnr(upscale(picture), Image.open("out/a.png")) > 33


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_transparency_turns_white_in_a_jpeg(convert, upscale, small, mode):
    cut_out = np.array(small.convert(mode))
    cut_out[:, :12] = 0
    Image.fromarray(cut_out).save("a.png")
    assert convert("a.png", "big.jpg").status == 0
    result = np.asarray(Image.open("big.jpg"))
    assert result[:, :32].min() >= 254
    assert psnr(result[:, 80:], np.asarray(upscale(small.convert(mode[:-1])))[:, 80:]) > 28


def test_heic_is_read_and_written_without_a_change_to_pillow(gln, small):
    small.save("a.heic")
    program = (
        "import keras_gln; from PIL import Image;"
        "keras_gln.upscale('a.heic', model='photo-x4').save('big.heic');"
        "assert '.heic' not in Image.registered_extensions()"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
    assert Image.open("big.heic").size == (128, 128)


def test_one_png_needs_no_other_formats_library(gln, small):
    small.save("a.png")
    program = (
        "import sys; from keras_gln.cli import main; main('upscale a.png -o b.png --fast'.split());"
        "assert not {'av', 'imagecodecs', 'pillow_heif', 'scipy', 'tifffile'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
    assert Image.open("b.png").size == (128, 128)


@pytest.mark.parametrize("suffix", ["avif", "bmp", "gif", "jpg", "webp"])
def test_a_deep_grey_result_saves_itself_in_a_shallow_format(upscale, picture, suffix):
    grey = picture.convert("L")
    upscale(Image.fromarray(np.asarray(grey, np.uint16) * 257), 1).save(f"a.{suffix}")
    assert np.mean(Image.open(f"a.{suffix}").convert("L")) == pytest.approx(np.mean(grey), abs=1)


@pytest.mark.parametrize("suffix", ["bmp", "jpg", "ppm"])
def test_a_transparent_result_saves_itself_on_white(upscale, suffix):
    upscale(Image.new("RGBA", (8, 8), (200, 0, 0, 0))).save(f"a.{suffix}")
    assert np.min(Image.open(f"a.{suffix}")) == 255


def test_an_image_that_was_closed_unread_is_not_called_damaged(upscale, small):
    small.save("a.png")
    with Image.open("a.png") as unread, Image.open("a.png") as read:
        read.load()
    assert upscale(read).size == (128, 128)
    with pytest.raises(InputError, match="closed"):
        upscale(unread)


class Download:
    """Like the body of an HTTP answer, it can only be read."""

    def __init__(self, stored):
        self.read = io.BytesIO(stored).read


@pytest.mark.parametrize("form", [bytes, bytearray, memoryview, io.BytesIO, Download])
@pytest.mark.parametrize("suffix", ["jpg", "heic", "png", "tif"])
def test_bytes_and_files_are_read_as_their_path_is(gln, small, suffix, form):
    path = Path(f"a.{suffix}")
    deep = deep_levels(3) if suffix in ("png", "tif") else np.asarray(small)
    write_picture(deep, path, {"exif": located(6), "icc_profile": SRGB})
    given, expected = (
        Source.of(each, check_readable, keep_metadata=True)
        for each in (form(path.read_bytes()), path)
    )
    np.testing.assert_equal(vars(given), vars(expected))


def test_a_file_is_left_open_and_must_be_binary(gln, upscale, small):
    small.save("a.png")
    with open("a.png", "rb") as file:
        assert upscale(file).size == upscale(file).size == (128, 128)
    with pytest.raises(InputError, match="closed file"):
        upscale(file)
    with open("a.png") as text, pytest.raises(InputError, match="binary file"):
        upscale(text)


@pytest.mark.parametrize("bits", [1, 2, 4, 8, 16])
def test_a_grey_pngs_transparent_level_is_transparent_at_any_depth(upscale, bits):
    levels = np.tile(np.repeat([1, 0], 8), (16, 1))
    digits = (levels[..., None] >> np.arange(bits)[::-1] & 1).reshape(16, -1)
    rows = np.pad(np.packbits(digits.astype(np.uint8), axis=1), ((0, 0), (1, 0)))
    stored = b"\x89PNG\r\n\x1a\n"
    for chunk in (
        b"IHDR" + struct.pack(">II5B", 16, 16, bits, 0, 0, 0, 0),
        b"tRNS\0\1",
        b"IDAT" + zlib.compress(rows.tobytes()),
        b"IEND",
    ):
        stored += struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    result = upscale(stored)
    assert result.mode == "LA"
    assert [result.getpixel((x, 32))[1] for x in (8, 56)] == [0, 255]


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("1", "group4"), ("P", "tiff_lzw"), ("CMYK", "raw"), ("RGB", "jpeg"), ("RGBA", "packbits")],
)
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_tiff_is_read_as_pillow_shows_it(gln, picture, mode, compression, orientation):
    picture.convert(mode).save(
        "a.tif", compression=compression, tiffinfo={Tag.Orientation: orientation}
    )
    with open("a.tif", "rb") as file:
        shown = np.asarray(Image.open(file).convert("L" if mode == "1" else "RGB"))
    np.testing.assert_array_equal(
        np.rint(255 * Source.of("a.tif", check_readable).colour).squeeze(), shown
    )


@pytest.mark.parametrize("info", [{}, {"dpi": (300, 150), "icc_profile": b"\xff\xdb" * 50_000}])
def test_a_huge_jpeg_is_the_file_that_pillow_writes(small, monkeypatch, info):
    monkeypatch.setattr("keras_gln.media.writing.HUGE_JPEG", 100)
    ours, pillows = io.BytesIO(), io.BytesIO()
    save_picture(np.asarray(small), ours, ".jpg", info)
    small.save(pillows, "JPEG", quality=95, **info)
    assert ours.getvalue() == pillows.getvalue()
