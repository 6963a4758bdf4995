"""Saves pictures in the format that a file's name asks for."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image, PngImagePlugin

from keras_gln.errors import InputError
from keras_gln.media.atomic import atomic_file
from keras_gln.media.files import naming
from keras_gln.media.metadata import NO_UNIT, exif_with_dpi, portable
from keras_gln.media.pictures import in_srgb, shallow, to_picture
from keras_gln.media.pixels import area
from keras_gln.media.png import save_png
from keras_gln.media.tiff import save_tiff

FORMATS = {
    suffix: name
    for name, suffixes in {
        "AVIF": [".avif"],
        "BMP": [".bmp"],
        "GIF": [".gif"],
        "HEIF": [".heic", ".heif", ".hif"],
        "JPEG": [".jfif", ".jpe", ".jpeg", ".jpg"],
        "JPEG2000": [".jp2"],
        "PNG": [".apng", ".png"],
        "PPM": [".pgm", ".ppm"],
        "TIFF": [".tif", ".tiff"],
        "WEBP": [".webp"],
    }.items()
    for suffix in suffixes
}
WITHOUT_DEEP_GREY = {"AVIF", "BMP", "GIF", "HEIF", "JPEG", "WEBP"}
WITHOUT_ALPHA = {"BMP", "JPEG", "PPM"}
WITHOUT_PROFILE = {"BMP", "GIF", "JPEG2000", "PPM"}
DPI_IN_EXIF = {"AVIF", "HEIF", "WEBP"}
NO_RESOLUTION = {"resolution": 1, "resolution_unit": NO_UNIT}  # TIFF requires the tags
MAX_SIDES = {"GIF": 65_535, "JPEG": 65_500, "WEBP": 16_383}
QUALITY = 95  # the usual 75 would undo the new detail
HUGE_JPEG = 16_000_000  # pixels


class DescribedPicture(Image.Image):
    """Keeps its look, profile, DPI and EXIF data in any format, which a plain image does in few."""

    def save(self, fp: Any, format: str | None = None, **params: Any) -> None:
        suffix = os.path.splitext(fp)[1] if isinstance(fp, str | os.PathLike) else ""
        name = format.upper() if format else FORMATS.get(suffix.lower(), "")
        picture, options = for_pillow(self, name, self.info)
        if any("resolution" in key for key in params):  # TIFF's other ways to say `dpi`
            options = {key: options[key] for key in options.keys() - {"dpi", *NO_RESOLUTION}}
        _save(picture, fp, name or None, options | params)


def described_picture(levels: np.ndarray, info: Mapping[str, Any]) -> Image.Image:
    described = DescribedPicture()
    vars(described).update(vars(to_picture(levels)), info=dict(info))  # no pixel is copied
    return described


def write_picture(levels: np.ndarray, path: Path, info: Mapping[str, Any] = {}) -> None:
    """Save (height, width, channels) levels as fully as the format can hold them."""
    with naming(path), atomic_file(path) as file:
        save_picture(levels, file, path.suffix, info)


def save_picture(
    levels: np.ndarray, file: IO[bytes], suffix: str, info: Mapping[str, Any] = {}
) -> None:
    """As `write_picture`, to an open file that can seek."""
    name, channels = FORMATS.get(suffix.lower()), levels.shape[-1]
    if name is None:
        raise InputError(f"a picture is saved as one of {', '.join(sorted(FORMATS))}")
    check_fits(name, levels.shape[1], levels.shape[0])
    if name == "PNG":
        save_png(levels, file, info)
    elif name == "TIFF":
        save_tiff([(levels, portable(info, channels < 3))], file)
    elif name == "JPEG" and channels == 3 and area(levels) > HUGE_JPEG:
        _save_huge_jpeg(shallow(levels), file, info)
    else:
        picture, options = for_pillow(to_picture(levels), name, info)
        _save(picture, file, name, options | {"quality": QUALITY})


def check_fits(name: str, width: int, height: int) -> None:
    if name in MAX_SIDES and max(width, height) > MAX_SIDES[name]:
        raise InputError(
            f"{name} holds up to {MAX_SIDES[name]} pixels a side, not {width}x{height}; use PNG"
        )


def for_pillow(
    picture: Image.Image, name: str, info: Mapping[Any, Any]
) -> tuple[Image.Image, dict[str, Any]]:
    """The picture and the options to save it with, so that it keeps its look in this format."""
    if name in WITHOUT_DEEP_GREY and picture.mode == "I;16":  # Pillow would clip it to white
        picture = Image.fromarray(shallow(np.asarray(picture)))
    if name in WITHOUT_ALPHA and picture.mode in ("LA", "RGBA"):
        picture = on_white(picture)
    options = portable(info, is_grey=Image.getmodebase(picture.mode) == "L")
    chunks = info.get("colour_chunks", {})
    if name in WITHOUT_PROFILE and "icc_profile" in options and picture.mode != "I;16":
        picture = in_srgb(picture, options.pop("icc_profile"))
    elif name == "PNG" and chunks:
        options["pnginfo"] = PngImagePlugin.PngInfo()
        for chunk in chunks.items():
            options["pnginfo"].add(*chunk)
    elif name == "HEIF" and b"cICP" in chunks:
        options.pop("icc_profile", None)  # or it would be written in the tags' place
        options["color_primaries"], options["transfer_characteristics"] = chunks[b"cICP"][:2]
    if name in DPI_IN_EXIF and "dpi" in options:
        options["exif"] = exif_with_dpi(options)
    elif name == "TIFF" and "dpi" not in options:
        options |= NO_RESOLUTION
    return picture, options


def on_white(picture: Image.Image) -> Image.Image:
    flat = Image.new(picture.mode.removesuffix("A"), picture.size, "white")
    flat.paste(picture, mask=picture)
    return flat


def _save_huge_jpeg(levels: np.ndarray, file: IO[bytes], info: Mapping[str, Any]) -> None:
    """Pillow would first copy the pixels, which takes five times as long as encoding them.

    So it supplies only the metadata, which is all that comes before the first table.
    """
    import imagecodecs

    described, plain = io.BytesIO(), io.BytesIO()
    save_picture(levels[:1, :1], described, ".jpg", info)
    save_picture(levels[:1, :1], plain, ".jpg")
    first_table = plain.getvalue().index(b"\xff\xdb")
    encoded = memoryview(imagecodecs.jpeg8_encode(np.ascontiguousarray(levels), QUALITY))
    file.writelines([described.getvalue()[: first_table - plain.tell()], encoded[first_table:]])


def _save(picture: Image.Image, file: Any, name: str | None, options: dict[str, Any]) -> None:
    if name == "HEIF":
        import pillow_heif  # as a plugin, it would change what the host's `Image.open` reads

        pillow_heif.from_pillow(picture).save(file, **options)
    else:
        Image.Image.save(picture, file, name, **options)
