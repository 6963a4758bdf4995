"""Tells a picture's format by its content, and reads its header."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from PIL import Image

from keras_gln.errors import InputError
from keras_gln.media.tiff import TIFF_PREFIXES, AnyTiff

CheckSize = Callable[[int, int], None]  # raises if a width and height are too large

UNREADABLE = "damaged, cut short, or not in a known format"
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


def any_size(width: int, height: int) -> None:
    """For a caller whose own check comes next, so that its limit is the one reported."""


def check_either_way(width: int, height: int, check_size: CheckSize) -> None:
    """For a picture that is not yet decoded, and so may be lying on its side."""
    try:
        check_size(height, width)
    except InputError:
        check_size(width, height)


def open_picture(file: IO[bytes]) -> Image.Image:
    """`Image.open` without its limit on size, which is lower than ours and the host's to set."""
    prefix = file.read(16)
    with decoding():
        for reader, accepts in _readers():
            with suppress(SyntaxError, IndexError, TypeError, struct.error):  # how one declines
                if accepts is None or accepts(prefix):
                    file.seek(0)
                    return reader(file)
    raise NotAPictureError(UNREADABLE)


@contextmanager
def decoding() -> Iterator[None]:
    """Each codec fails in its own way, and in words that are meant for programmers."""
    try:
        yield
    except (InputError, MemoryError, ImportError):
        raise
    except Image.DecompressionBombError as error:  # a few readers apply Pillow's limit themselves
        raise InputError("it has too many pixels to be read") from error
    except Exception as error:
        raise InputError(UNREADABLE) from error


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
    yield from (Image.OPEN[name] for name in Image.ID if name not in {"TIFF", *NOT_PICTURES})
