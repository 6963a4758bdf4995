"""Finding and reading files, and replacing them whole."""

import logging
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from PIL import Image
from pillow_heif import register_heif_opener

from keras_gln.errors import InputError, ServerError

register_heif_opener()

logger = logging.getLogger(__name__)

T = TypeVar("T")

PARTIAL_PREFIX = ".gln-partial-"
PICTURE_SUFFIXES = {
    *(".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpe"),
    *(".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"),
}
VIDEO_SUFFIXES = {".3gp", ".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".webm"}


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def find_files(
    folder: Path,
    suffixes: set[str],
    skip: Path | None = None,
    on_unreadable: Callable[[InputError], object] = logger.warning,
) -> list[Path]:
    """The files under `folder`, sorted, but for hidden ones and the subfolder `skip`."""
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
    return sorted(path for path in found if path.suffix.lower() in suffixes)


def read_picture(path: Path, decode: Callable[[Image.Image], T]) -> T:
    """Open a picture and pass it to `decode`. Any fault is reported with the file's name."""
    with naming(path):
        try:
            with Image.open(path) as picture:
                return decode(picture)
        except Image.UnidentifiedImageError as error:
            raise InputError("damaged, or not in a format that Pillow reads") from error


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Report a fault in the block as one of this file."""
    try:
        yield
    except ServerError:
        raise
    except Exception as error:  # each codec fails in its own way
        raise _named(path, error) from error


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
