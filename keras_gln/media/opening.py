"""Tells a picture's format by its content, and reads its header."""

import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any

from PIL import Image

from keras_gln.errors import InputError
from keras_gln.media.tiff import TIFF_PREFIXES, AnyTiff

CheckSize = Callable[[int, int], None]  # raises if a width and height are too large

MAX_PICTURE_PIXELS = 200_000_000
# Pillow knows these by sight, but cannot decode them, or would run another program to do so.
NOT_PICTURES = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}


class NotAPictureError(InputError):
    """No picture format claims the file."""


def check_readable(width: int, height: int) -> None:
    if width * height > MAX_PICTURE_PIXELS:
        raise InputError(
            f"{width}x{height} is too large; the limit is {MAX_PICTURE_PIXELS / 1e6:g} megapixels"
        )


def open_picture(file: IO[bytes]) -> Image.Image:
    """`Image.open` without its limit on size, which is lower than ours and the host's to set."""
    prefix = file.read(16)
    for reader, accepts in _readers():
        with suppress(SyntaxError, IndexError, TypeError, struct.error):  # how a reader declines
            if accepts is None or accepts(prefix):
                file.seek(0)
                return reader(file)
    raise NotAPictureError("damaged, or not in a known format")


def _readers() -> Iterator[tuple[Any, Any]]:
    """The commonest come first, so that the rest are seldom imported."""
    Image.preinit()
    yield Image.OPEN["PNG"]
    yield Image.OPEN["JPEG"]
    yield AnyTiff, lambda prefix: prefix.startswith(TIFF_PREFIXES)

    from pi_heif import HeifImageFile

    Image.init()
    yield Image.OPEN["AVIF"]
    yield HeifImageFile, lambda prefix: prefix[4:12].startswith((b"ftyphe", b"ftypmif", b"ftypmsf"))
    yield from (Image.OPEN[name] for name in Image.ID if name not in NOT_PICTURES)
