"""A result is a valid file to readers that are stricter than Pillow and PyAV."""

import shutil
import subprocess

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms
from videos import recording

# Each fails, or writes to standard error, on any flaw that it finds.
IMAGEMAGICK = "identify -regard-warnings -verbose"
READERS = {
    "avif": ["ffprobe -v warning -count_frames -show_streams"],
    "bmp": [IMAGEMAGICK, "bmptopnm -quiet"],
    "gif": [IMAGEMAGICK, "giftopnm -image=all"],
    "heic": [IMAGEMAGICK],
    "jp2": [IMAGEMAGICK],
    "jpg": [IMAGEMAGICK, "jpeginfo -c"],
    "png": [IMAGEMAGICK, "pngcheck -q"],
    "ppm": [IMAGEMAGICK, "pamfile -allimages"],
    "tif": [IMAGEMAGICK, "tiffinfo -D"],
    "webp": [IMAGEMAGICK, "webpinfo -diag", "webpmux -info"],
}
PAIRS = [(suffix, reader) for suffix, readers in READERS.items() for reader in readers]
ANIMATED = ("avif", "gif", "png", "tif", "webp")


def read(reader, name):
    program, *options = reader.split()
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    finished = subprocess.run([program, *options, name], capture_output=True)
    assert (finished.returncode, finished.stderr) == (0, b""), finished.stdout[-500:]
    return finished.stdout


@pytest.fixture
def results(convert, upscale, small):
    """Of the command and of the library, from inputs with all that a result can inherit."""
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = "Acme"
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    small.save("colour.png", dpi=(300, 150), icc_profile=profile, exif=exif)
    small.convert("LA").rotate(10).save("cut-out.png")
    Image.fromarray(np.asarray(small.convert("L"), np.uint16) * 257).save("deep.png")

    def make(suffix):
        for stem in ("colour", "cut-out", "deep"):
            assert convert(f"{stem}.png", f"command-{stem}.{suffix}", "--keep-metadata").status == 0
            upscale(f"{stem}.png").save(f"library-{stem}.{suffix}")
            yield from (f"command-{stem}.{suffix}", f"library-{stem}.{suffix}")

    return make


@pytest.mark.parametrize(("suffix", "reader"), PAIRS)
def test_a_picture_is_valid(results, suffix, reader):
    for name in results(suffix):
        read(reader, name)


@pytest.mark.parametrize("suffix", READERS)
def test_a_pictures_structure_and_tags_are_valid(results, suffix):
    for name in results(suffix):
        _, *flaws = read("exiftool -validate -warning -error -a -s3", name).decode().splitlines()
        # A result has only the EXIF tags that its input had, and not all that a camera must write.
        assert [flaw for flaw in flaws if "Missing required JPEG" not in flaw] == [], name


@pytest.mark.parametrize(("suffix", "reader"), [pair for pair in PAIRS if pair[0] in ANIMATED])
def test_an_animation_is_valid(convert, small, suffix, reader):
    small.save("a.png", save_all=True, append_images=[small.rotate(10)], duration=50)
    assert convert("a.png", f"big.{suffix}").status == 0
    read(reader, f"big.{suffix}")


@pytest.mark.parametrize("suffix", ["m4v", "mkv", "mov", "mp4"])
def test_a_video_is_valid(convert, small, suffix):
    with recording("a.mkv") as made:
        made.video([np.asarray(small)] * 10)
        made.sound()
        made.subtitles("ass", [(40, 100, "Hello")])
    assert convert("a.mkv", name := f"big.{suffix}").status == 0
    count = "ffprobe -v warning -err_detect explode -count_frames -of csv=p=0"
    assert read(f"{count} -show_entries stream=nb_read_frames", name).split()[0] == b"10"
    assert read("exiftool -validate -warning -error -a -s3", name) == b"OK\n"
