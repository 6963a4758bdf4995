"""What a result inherits from its source, besides pixels.

That is its `info`: an `icc_profile`, the `colour_chunks` of a PNG file, and `exif`, each if any.
"""

from collections.abc import Mapping
from typing import Any

from PIL import Image
from PIL.ExifTags import Base as Tag

from keras_gln.media import heif, png
from keras_gln.media.profiles import is_like_srgb, profile_of

# The other top-level tags describe how the input's pixels were stored.
DESCRIPTIVE_TAGS = (
    Tag.Artist,
    Tag.Copyright,
    Tag.DateTime,
    Tag.ImageDescription,
    Tag.Make,
    Tag.Model,
)
STALE_TAGS = (Tag.ExifImageWidth, Tag.ExifImageHeight, Tag.ExifInteroperabilityOffset)


def colour_info(picture: Any) -> dict[str, Any]:
    """What colours its levels stand for. Ask before it is decoded, which closes its file."""
    info = {key: picture.info.get(key) for key in ("icc_profile", "colour_chunks")}
    if picture.mode in ("CMYK", "LAB"):  # these become sRGB
        return {}
    if picture.format == "PNG" and picture.fp:
        info["colour_chunks"] = png.colour_chunks(picture.fp)
    elif not info["icc_profile"] and (tags := heif.code_points(picture)):
        info["colour_chunks"] = None if is_like_srgb(*tags) else {b"cICP": bytes([*tags, 0, 1])}
    return {key: value for key, value in info.items() if value}


def exif_info(picture: Image.Image) -> dict[str, Any]:
    """The EXIF data that is still true of an upright enlargement."""
    given, kept = picture.getexif(), Image.Exif()
    kept.update({tag: given[tag] for tag in DESCRIPTIVE_TAGS if tag in given})
    for tag in given.keys() & {Tag.ExifOffset, Tag.GPSInfo}:
        kept[tag] = {
            key: value for key, value in given.get_ifd(tag).items() if key not in STALE_TAGS
        }
    return {"exif": kept.tobytes()} if kept else {}


def portable(info: Mapping[str, Any], is_grey: bool) -> dict[str, Any]:
    """The `info` for any format but PNG, with its colour as a profile alone."""
    kept = {key: info[key] for key in ("icc_profile", "exif") if key in info}
    chunks = info.get("colour_chunks", {})
    outranks_profile = b"cICP" in chunks or "icc_profile" not in kept
    if outranks_profile and (profile := profile_of(chunks, is_grey)):
        kept["icc_profile"] = profile
    return kept
