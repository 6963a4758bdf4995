"""Pillow's many modes, reduced to arrays of grey or RGB levels with optional alpha."""

import io
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageCms
from PIL.TiffImagePlugin import TiffImageFile

from keras_gln.errors import InputError

Tag = ExifTags.Base

TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# The other top-level tags describe how the input's pixels were stored.
DESCRIPTIVE_TAGS = (
    Tag.Artist,
    Tag.Copyright,
    Tag.DateTime,
    Tag.ImageDescription,
    Tag.Make,
    Tag.Model,
)


def to_levels(picture: Image.Image) -> np.ndarray:
    """An upright (height, width, channels) array of uint8, or of uint16 for deep pictures."""
    if _has_deep_colour(picture):
        return _deep_colour(picture)
    try:
        picture.load()
    except OSError as error:
        raise InputError(f"cannot decode the picture: {error}") from error
    picture = _upright(picture, picture.getexif())
    if picture.mode == "F":
        raise InputError("floating-point pictures have no fixed white; save it with 8 or 16 bits")
    if picture.mode.startswith("I"):
        levels = np.asarray(picture)
        if levels.min() < 0 or levels.max() > np.iinfo(np.uint16).max:
            raise InputError("32-bit pictures have no fixed white; save it with 8 or 16 bits")
        return levels.astype(np.uint16)[..., None]
    if picture.mode == "CMYK" and (profile := picture.info.get("icc_profile")):
        inks, screen = io.BytesIO(profile), ImageCms.createProfile("sRGB")
        picture = ImageCms.profileToProfile(picture, inks, screen, outputMode="RGB") or picture
    mode = "L" if _is_grey(picture) else "RGB"
    return np.atleast_3d(np.asarray(picture.convert(mode + "A" * picture.has_transparency_data)))


def to_picture(levels: np.ndarray) -> Image.Image:
    """Pillow holds 16 bits of grey alone, so other deep pictures are rounded to 8."""
    if levels.shape[-1] == 1:
        return Image.fromarray(levels[..., 0])
    return Image.fromarray(shallow(levels))


def shallow(levels: np.ndarray) -> np.ndarray:
    """The nearest 8-bit levels."""
    if levels.dtype == np.uint8:
        return levels
    return np.rint(np.arange(2**16) / 257).astype(np.uint8)[levels]


def split_alpha(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The colour channels and the alpha channel. Without alpha, the second has no channels."""
    colours = 1 if pixels.shape[-1] < 3 else 3
    return pixels[..., :colours], pixels[..., colours:]


def lasting_info(picture: Image.Image, keep_metadata: bool) -> dict[str, Any]:
    """What Pillow should save beside an enlargement of this picture."""
    info: dict[str, Any] = {}
    if picture.info.get("icc_profile") and picture.mode not in ("CMYK", "LAB"):  # these become sRGB
        info["icc_profile"] = picture.info["icc_profile"]
    if keep_metadata:
        given, kept = picture.getexif(), Image.Exif()
        kept.update({tag: given[tag] for tag in DESCRIPTIVE_TAGS if tag in given})
        for tag in given.keys() & {Tag.ExifOffset, Tag.GPSInfo}:
            stale = (Tag.ExifImageWidth, Tag.ExifImageHeight, Tag.ExifInteroperabilityOffset)
            kept[tag] = {
                key: value for key, value in given.get_ifd(tag).items() if key not in stale
            }
        if kept:
            info["exif"] = kept.tobytes()
    return info


def _upright(picture: Image.Image, exif: Image.Exif) -> Image.Image:
    # ImageOps.exif_transpose rewrites the other tags too, and fails on any that a camera got wrong.
    turn = TURNS.get(exif.get(Tag.Orientation, 1))
    return picture if turn is None else picture.transpose(turn)


def _is_grey(picture: Image.Image) -> bool:
    if picture.mode in ("P", "PA") and not picture.info.get("icc_profile"):
        palette = np.reshape(picture.getpalette() or [], (-1, 3))
        return not np.ptp(palette, axis=1).any()
    return Image.getmodebase(picture.mode) == "L"


def _has_deep_colour(picture: Image.Image) -> bool:
    """Only a file that is not yet decoded still says so."""
    tiles = getattr(picture, "tile", None) if picture.format in ("PNG", "TIFF") else None
    if not tiles or picture.mode not in ("RGB", "RGBA") or getattr(picture, "n_frames", 1) > 1:
        return False
    if isinstance(picture, TiffImageFile):
        return 16 in picture.tag_v2.get(Tag.BitsPerSample, ())
    return ";16" in str(tiles[0].args)


def _deep_colour(picture: Any) -> np.ndarray:
    """Pillow would drop the low byte."""
    import imagecodecs

    picture.fp.seek(0)
    levels = imagecodecs.imread(picture.fp.read(), codec=picture.format.lower())
    exif = picture.getexif()
    planes = levels if exif.get(Tag.PlanarConfiguration) == 2 else np.moveaxis(levels, -1, 0)
    return np.dstack([np.asarray(_upright(Image.fromarray(plane), exif)) for plane in planes])
