"""Pillow's many modes, reduced to arrays of grey or RGB levels with optional alpha."""

import numpy as np
from PIL import ExifTags, Image

from keras_gln.errors import InputError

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
    """An upright (height, width, channels) array of uint8, or of uint16 for deep grey pictures."""
    try:
        picture.load()
    except OSError as error:
        raise InputError(f"cannot decode the picture: {error}") from error
    # ImageOps.exif_transpose rewrites the other tags too, and fails on any that a camera got wrong.
    if (turn := TURNS.get(picture.getexif().get(ExifTags.Base.Orientation, 1))) is not None:
        picture = picture.transpose(turn)
    if picture.mode == "F":
        raise InputError("floating-point pictures have no fixed white; save it with 8 or 16 bits")
    if picture.mode.startswith("I"):
        levels = np.asarray(picture)
        if levels.min() < 0 or levels.max() > np.iinfo(np.uint16).max:
            raise InputError("32-bit pictures have no fixed white; save it with 8 or 16 bits")
        return levels.astype(np.uint16)[..., None]
    mode = "L" if Image.getmodebase(picture.mode) == "L" else "RGB"
    return np.atleast_3d(np.asarray(picture.convert(mode + "A" * picture.has_transparency_data)))


def to_picture(levels: np.ndarray) -> Image.Image:
    return Image.fromarray(levels[..., 0] if levels.shape[-1] == 1 else levels)


def split_alpha(pixels: np.ndarray) -> list[np.ndarray]:
    """The colour channels and the alpha channel. Without alpha, the second has no channels."""
    return np.split(pixels, [1 if pixels.shape[-1] < 3 else 3], axis=-1)
