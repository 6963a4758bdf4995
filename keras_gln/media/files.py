"""Finding and reading files."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from PIL import Image

from keras_gln.errors import InputError, ServerError, first_line
from keras_gln.media.opening import CheckSize, check_readable, open_picture

logger = logging.getLogger(__name__)

T = TypeVar("T")

PICTURE_SUFFIXES = {
    *(".apng", ".avif", ".bmp", ".dib", ".gif", ".heic", ".heif", ".hif", ".j2k", ".jfif", ".jp2"),
    *(".jpe", ".jpeg", ".jpf", ".jpg", ".jpx", ".jxl", ".mpo", ".pbm", ".pcx", ".pgm", ".png"),
    *(".pnm", ".ppm", ".qoi", ".tga", ".tif", ".tiff", ".webp"),
}


class FileError(InputError):
    """A fault whose message already names its file."""

    @classmethod
    def of(cls, path: Path, error: Exception) -> "FileError":
        cause = str(error) if isinstance(error, InputError) else first_line(error)
        return cls(f"{path}: {getattr(error, 'strerror', None) or cause}")


def find_files(
    folder: Path,
    suffixes: set[str] | None = None,
    skip: Path | None = None,
    on_unreadable: Callable[[InputError], object] = logger.warning,
    on_hidden: Callable[[Path], object] = lambda path: None,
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
        return is_new and is_visible(str(subfolder.parent), subfolder.name)

    def is_visible(parent: str, name: str) -> bool:
        if name.startswith("."):
            on_hidden(Path(parent, name))
        return not name.startswith(".")

    if skip:
        followed.add(skip.resolve())
    found = []
    for parent, folders, names in os.walk(
        folder,
        onerror=lambda error: on_unreadable(FileError.of(error.filename, error)),
        followlinks=True,
    ):
        folders[:] = [name for name in sorted(folders) if is_wanted(Path(parent, name))]
        found += [os.path.join(parent, name) for name in names if is_visible(parent, name)]
    if suffixes:
        found = [path for path in found if os.path.splitext(path)[1].lower() in suffixes]
    return [Path(path) for path in sorted(found, key=lambda path: path.split(os.sep))]


def read_picture(
    path: Path, decode: Callable[[Image.Image], T], check_size: CheckSize = check_readable
) -> T:
    """Open a picture and pass it to `decode`. Any fault is reported with the file's name."""
    with naming(path), open(path, "rb") as file:
        picture = open_picture(file)
        check_size(*picture.size)
        return decode(picture)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Report a fault in the block as one of this file, unless it is already another's."""
    try:
        yield
    except (FileError, ServerError):
        raise
    except Exception as error:
        raise FileError.of(path, error) from error
