"""Finding, reading and writing files."""

import logging
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from keras_gln.errors import InputError
from keras_gln.pipeline.pictures import to_levels, to_picture
from keras_gln.pipeline.pixels import from_levels, to_8_bits

logger = logging.getLogger(__name__)

T = TypeVar("T")

SOFTWARE = "keras-gln"
PARTIAL_PREFIX = ".gln-partial-"
LOSSY_SUFFIXES = {".avif", ".heic", ".heif", ".jfif", ".jpe", ".jpeg", ".jpg", ".webp"}
DEEP_SUFFIXES = {".jp2", ".pgm", ".png", ".tif", ".tiff"}  # these can hold 16-bit grey
PICTURE_SUFFIXES = LOSSY_SUFFIXES | DEEP_SUFFIXES | {".bmp", ".gif", ".ppm"}


def find_pictures(
    folder: Path,
    skip: Path | None = None,
    on_unreadable: Callable[[InputError], object] = logger.warning,
) -> list[Path]:
    """The pictures under `folder`, sorted, but for hidden ones and the subfolder `skip`."""
    root = folder.resolve()
    followed = set()

    def is_wanted(subfolder: Path) -> bool:
        real = subfolder.resolve()
        # A link back into the tree would loop, or show its pictures under a second name.
        if subfolder.is_symlink() and (real.is_relative_to(root) or root.is_relative_to(real)):
            return False
        is_new = real not in followed
        followed.add(real)
        return is_new and not subfolder.name.startswith(".")

    if skip:
        followed.add(skip.resolve())
    found = []
    for parent, folders, names in os.walk(
        folder, onerror=lambda error: on_unreadable(_named(error.filename, error)), followlinks=True
    ):
        folders[:] = [name for name in sorted(folders) if is_wanted(Path(parent, name))]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in PICTURE_SUFFIXES)


def read_picture(path: Path, decode: Callable[[Image.Image], T]) -> T:
    """Open a picture and pass it to `decode`. Any fault is reported with the file's name."""
    try:
        with Image.open(path) as picture:
            return decode(picture)
    except Image.UnidentifiedImageError as error:
        raise InputError(f"{path}: damaged, or not in a format that Pillow reads") from error
    except Exception as error:  # each of Pillow's decoders fails in its own way
        raise _named(path, error) from error


def write_result(picture: Image.Image, path: Path) -> None:
    """Save in the format that the suffix names. A PNG is signed, so that `is_result` knows it."""
    options: dict[str, Any] = {"icc_profile": picture.info.get("icc_profile"), "pnginfo": PngInfo()}
    options["pnginfo"].add_text("Software", SOFTWARE)
    if path.suffix.lower() in LOSSY_SUFFIXES:
        options["quality"] = 95  # the usual 75 would undo the new detail
    if picture.mode == "I;16" and path.suffix.lower() not in DEEP_SUFFIXES:
        picture = to_picture(to_8_bits(from_levels(to_levels(picture))))  # Pillow would clip
    try:
        with whole_file(path) as partial:
            picture.save(partial, **options)
    except (OSError, ValueError) as error:
        raise _named(path, error) from error


def is_result(path: Path) -> bool:
    try:
        return read_picture(path, lambda picture: picture.info.get("Software") == SOFTWARE)
    except InputError:
        return False


@contextmanager
def whole_file(path: Path, durable: bool = False) -> Iterator[Path]:
    """Yield a hidden path to write to, which takes the name `path` only if the block succeeds.

    A `durable` file reaches the disk first, so that not even a power cut leaves half of it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield partial
        if durable:
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """Clear away what a killed process was writing."""
    for path in folder.glob(f"{PARTIAL_PREFIX}*"):
        path.unlink()


def _named(path: Path, error: Exception) -> InputError:
    return InputError(f"{path}: {getattr(error, 'strerror', None) or error}")
