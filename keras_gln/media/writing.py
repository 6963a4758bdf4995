"""Saves pictures in the format that a file's name asks for."""

import io
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image, PngImagePlugin

from keras_gln.errors import InputError
from keras_gln.media.files import naming, whole_file
from keras_gln.media.pictures import shallow, split_alpha, to_picture

SOFTWARE = "keras-gln"
TIFF_SUFFIXES = {".tif", ".tiff"}
DEEP_GREY_SUFFIXES = TIFF_SUFFIXES | {".jp2", ".pgm"}
LOSSY_SUFFIXES = {".avif", ".heic", ".heif", ".jfif", ".jpe", ".jpeg", ".jpg", ".webp"}
OPAQUE_SUFFIXES = {".bmp", ".jfif", ".jpe", ".jpeg", ".jpg", ".pgm", ".ppm"}
ANIMATED_SUFFIXES = TIFF_SUFFIXES | {".avif", ".gif", ".png", ".webp"}
PNG_HEADER_BYTES = 33


def write_picture(levels: np.ndarray, path: Path, info: Mapping[str, Any] = {}) -> None:
    """Save (height, width, channels) levels as fully as the format can hold them."""
    suffix, is_grey = path.suffix.lower(), levels.shape[-1] == 1
    with naming(path), whole_file(path) as partial:
        if suffix == ".png":
            _write_png(levels, partial, info)
        elif suffix in TIFF_SUFFIXES and levels.dtype == np.uint16 and not is_grey:
            _write_deep_tiff(levels, partial, info)
        else:
            picture = to_picture(levels if suffix in DEEP_GREY_SUFFIXES else shallow(levels))
            if suffix in OPAQUE_SUFFIXES and picture.has_transparency_data:
                picture = on_white(picture)
            picture.save(partial, **_options(suffix, info))


def write_frames(frames: Sequence[Image.Image], path: Path, info: Mapping[str, Any]) -> None:
    suffix = path.suffix.lower()
    if suffix not in ANIMATED_SUFFIXES:
        raise InputError(f"{path}: this format cannot hold {len(frames)} frames")
    if suffix not in TIFF_SUFFIXES and len({frame.size for frame in frames}) > 1:
        raise InputError(f"{path}: only a TIFF file can hold pages of different sizes")
    options = _options(suffix, info)
    if suffix == ".gif":
        options["disposal"] = 2  # or each frame would show through the next one's transparency
    with naming(path), whole_file(path) as partial:
        frames[0].save(partial, save_all=True, append_images=frames[1:], **options)


def is_written_by_us(path: Path) -> bool:
    """Only a PNG file is signed."""
    try:
        # Image.open would refuse a large result as a decompression bomb.
        with PngImagePlugin.PngImageFile(path) as picture:
            return picture.info.get("Software") == SOFTWARE
    except (OSError, SyntaxError, ValueError):
        return False


def on_white(picture: Image.Image) -> Image.Image:
    flat = Image.new(picture.mode.removesuffix("A"), picture.size, "white")
    flat.paste(picture, mask=picture)
    return flat


def _options(suffix: str, info: Mapping[str, Any]) -> dict[str, Any]:
    options = {**info, "pnginfo": PngImagePlugin.PngInfo()}
    options["pnginfo"].add_text("Software", SOFTWARE)
    if suffix in LOSSY_SUFFIXES:
        options["quality"] = 95  # the usual 75 would undo the new detail
    return options


def _write_png(levels: np.ndarray, path: Path, info: Mapping[str, Any]) -> None:
    """Pillow lacks 16-bit colour and is slower, so it supplies only the metadata's chunks."""
    chunks = _metadata_chunks(**info)
    encoded = memoryview(
        imagecodecs.png_encode(
            np.ascontiguousarray(levels), level=1, filter=imagecodecs.PNG.FILTER.UP
        )
    )
    with path.open("wb") as file:
        file.writelines([encoded[:PNG_HEADER_BYTES], chunks, encoded[PNG_HEADER_BYTES:]])


@lru_cache(maxsize=1)
def _metadata_chunks(**info: bytes) -> bytes:
    stand_in = io.BytesIO()
    Image.new("L", (1, 1)).save(stand_in, "PNG", **_options(".png", info))
    return stand_in.getvalue()[PNG_HEADER_BYTES : stand_in.getvalue().rindex(b"IDAT") - 4]


def _write_deep_tiff(levels: np.ndarray, path: Path, info: Mapping[str, Any]) -> None:
    import tifffile

    if "exif" in info:
        raise InputError("a 16-bit colour TIFF cannot be written with metadata; use PNG")
    colour, alpha = split_alpha(levels)
    tifffile.imwrite(
        path,
        levels,
        photometric="rgb" if colour.shape[-1] == 3 else "minisblack",
        planarconfig="contig",
        extrasamples=["unassalpha"] * alpha.shape[-1],
        iccprofile=info.get("icc_profile"),
    )
