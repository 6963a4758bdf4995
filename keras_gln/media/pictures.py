"""Pillow's many modes, reduced to arrays of grey or RGB levels with optional alpha."""

import io
from functools import cache
from typing import Any

import numpy as np
from PIL import Image
from PIL.ExifTags import Base as Tag

from keras_gln.errors import InputError
from keras_gln.media import decoders, tiff
from keras_gln.media.opening import decoding

TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def to_levels(picture: Image.Image) -> np.ndarray:
    """An upright (height, width, channels) array of uint8, or of uint16 for deep pictures."""
    with decoding():
        if not (full := _full_samples(picture)):
            picture = picture.in_pillow() if isinstance(picture, tiff.TiffPages) else picture
            picture.load()
    if full:
        levels, peak = full
        if peak != np.iinfo(levels.dtype).max:
            levels = _rescaling(peak, levels.dtype)[levels]
        planes, exif = np.moveaxis(np.atleast_3d(levels), -1, 0), picture.getexif()
        return np.dstack([np.asarray(_upright(Image.fromarray(plane), exif)) for plane in planes])
    picture = _upright(picture, picture.getexif())
    if picture.mode == "F":
        raise InputError("floating-point pictures have no fixed white; save it with 8 or 16 bits")
    if picture.mode.startswith("I"):
        levels = np.asarray(picture)
        if levels.min() < 0 or levels.max() > np.iinfo(np.uint16).max:
            raise InputError("32-bit pictures have no fixed white; save it with 8 or 16 bits")
        return levels.astype(np.uint16)[..., None]
    if picture.mode == "CMYK" and (profile := picture.info.get("icc_profile")):
        picture = in_srgb(picture, profile)
    mode = ("L" if _is_grey(picture) else "RGB") + "A" * picture.has_transparency_data
    return np.atleast_3d(np.asarray(picture if picture.mode == mode else picture.convert(mode)))


def to_picture(levels: np.ndarray) -> Image.Image:
    """Pillow holds 16 bits of grey alone, so other deep pictures are rounded to 8."""
    if levels.shape[-1] == 1:
        return Image.fromarray(levels[..., 0])
    return Image.fromarray(shallow(levels))


def shallow(levels: np.ndarray) -> np.ndarray:
    """The nearest 8-bit levels."""
    if levels.dtype == np.uint8:
        return levels
    return _rescaling(0xFFFF, np.dtype(np.uint8))[levels]


def split_alpha(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The colour channels and the alpha channel. Without alpha, the second has no channels."""
    colours = 1 if pixels.shape[-1] < 3 else 3
    return pixels[..., :colours], pixels[..., colours:]


def in_srgb(picture: Image.Image, profile: bytes) -> Image.Image:
    """The same colours, with no need of a profile. Like a viewer, it ignores one that is unfit."""
    from PIL import ImageCms

    mode = picture.mode.removesuffix("A")
    try:
        shown: Any = ImageCms.profileToProfile(
            picture.convert(mode),
            io.BytesIO(profile),
            ImageCms.createProfile("sRGB"),
            outputMode="RGB",
        )
    except ImageCms.PyCMSError:
        return picture
    shown = shown.convert(Image.getmodebase(mode))
    shown.info.clear()
    if mode != picture.mode:
        shown.putalpha(picture.getchannel("A"))
    return shown


@cache
def _rescaling(peak: int, dtype: np.dtype) -> np.ndarray:
    """A table from levels up to `peak`, to the nearest that fill this type."""
    return np.rint(np.linspace(0, np.iinfo(dtype).max, peak + 1)).astype(dtype)


def _full_samples(picture: Image.Image) -> decoders.Samples | None:
    """The levels and their peak, if Pillow cannot decode them or would lose some of their bits."""
    if isinstance(picture, decoders.JpegXl):
        return picture.samples()
    return (tiff if picture.format == "TIFF" else decoders).full_samples(picture)


def _upright(picture: Image.Image, exif: Image.Exif) -> Image.Image:
    # ImageOps.exif_transpose rewrites the other tags too, and fails on any that a camera got wrong.
    turn = TURNS.get(exif.get(Tag.Orientation, 1))
    return picture if turn is None else picture.transpose(turn)


def _is_grey(picture: Image.Image) -> bool:
    if picture.mode in ("P", "PA") and not picture.info.get("icc_profile"):
        palette = np.reshape(picture.getpalette() or [], (-1, 3))
        return not np.ptp(palette, axis=1).any()
    return Image.getmodebase(picture.mode) == "L"
