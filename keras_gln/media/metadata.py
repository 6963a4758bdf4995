"""What a result inherits from its source, besides pixels.

That is its `info`: any `icc_profile`, `colour_chunks` of a PNG file, `dpi` and `exif`.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from PIL import Image
from PIL.ExifTags import Base as Tag

from keras_gln.media import decoders, png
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
NO_UNIT, INCH, CENTIMETRE = 1, 2, 3  # the units of resolution in TIFF and EXIF
MAX_DPI = 0xFFFF  # JPEG's


def colour_info(picture: Any) -> dict[str, Any]:
    """What colours its levels stand for. Ask before it is decoded, which closes its file."""
    info = {key: picture.info.get(key) for key in ("icc_profile", "colour_chunks")}
    if picture.mode in ("CMYK", "LAB"):  # these become sRGB
        return {}
    if picture.format == "PNG" and picture.fp:
        info["colour_chunks"] = png.colour_chunks(picture.fp)
    elif not info["icc_profile"] and (tags := decoders.code_points(picture)):
        info["colour_chunks"] = None if is_like_srgb(*tags) else {b"cICP": bytes([*tags, 0, 1])}
    return {key: value for key, value in info.items() if value}


def dpi_info(picture: Image.Image) -> dict[str, Any]:
    """The dots per inch across and down the upright picture, if its file states them."""
    exif, dpi = picture.getexif(), picture.info.get("dpi")
    # For TIFF and for a JPEG without a unit, Pillow makes up what the file does not state.
    is_jpeg = picture.format in ("JPEG", "MPO")
    is_in_tags = picture.format == "TIFF" or (is_jpeg and not picture.info.get("jfif_unit"))
    with suppress(TypeError, ValueError):  # a camera may put anything in a tag
        if is_in_tags or not dpi:
            per_inch = {INCH: 1, CENTIMETRE: 2.54}.get(exif.get(Tag.ResolutionUnit, INCH), 0)
            dpi = [per_inch * exif.get(tag, 0) for tag in (Tag.XResolution, Tag.YResolution)]
        across, down = map(float, dpi)
        if 1 < across <= MAX_DPI and 1 < down <= MAX_DPI:
            is_turned = exif.get(Tag.Orientation) in (5, 6, 7, 8)
            return {"dpi": (down, across) if is_turned else (across, down)}
    return {}


def enlarged_info(info: Mapping[str, Any], scale: float) -> dict[str, Any]:
    """The `info` of a result with `scale` times the pixels each way, which prints no larger."""
    enlarged = dict(info)
    dpi = tuple(scale * dots for dots in enlarged.pop("dpi", ()))
    return enlarged | ({"dpi": dpi} if dpi and max(dpi) <= MAX_DPI else {})


def exif_with_dpi(info: Mapping[str, Any]) -> bytes:
    """For the formats that can state a resolution nowhere else."""
    exif = Image.Exif()
    exif.load(info.get("exif", b""))
    exif[Tag.XResolution], exif[Tag.YResolution] = info["dpi"]
    exif[Tag.ResolutionUnit] = INCH
    return exif.tobytes()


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
    kept = {key: info[key] for key in ("icc_profile", "dpi", "exif") if key in info}
    chunks = info.get("colour_chunks", {})
    outranks_profile = b"cICP" in chunks or "icc_profile" not in kept
    if outranks_profile and (profile := profile_of(chunks, is_grey)):
        kept["icc_profile"] = profile
    return kept
