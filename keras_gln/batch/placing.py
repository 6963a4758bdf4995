"""Puts a job's files in place, whole, and never over anything that should be kept."""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from keras_gln.batch.seal import BLOCK_BYTES
from keras_gln.errors import InputError
from keras_gln.media.atomic import PARTIAL_PREFIX
from keras_gln.media.files import FileError
from keras_gln.media.kinds import RESULT_SUFFIXES

# Not those that training and exports stage, which have other suffixes and hold no lock.
PARTIAL_NAME = re.compile(
    f"{re.escape(PARTIAL_PREFIX)}[0-9a-f]+({'|'.join(map(re.escape, RESULT_SUFFIXES))})?"
)
NOT_OURS = "which gln did not write, or which was edited since"

Objection = Callable[[str], str | None]  # why the file at a path should stay, if it should


@dataclass(frozen=True)
class Placer:
    """
    Attributes:
        originals: The `identity` of each file that the job reads. These are never replaced.
        overwrite: Replace any other file, whatever the objection.
    """

    originals: Set[int]
    overwrite: bool

    def check(self, path: str, objection: Objection) -> None:
        """Raise unless `path` is free, or may be replaced."""
        if not os.path.lexists(path):
            return
        if self.is_original(path):
            raise InputError(f"would overwrite the input {path}")
        if os.path.exists(path) and not os.path.isfile(path):
            raise InputError(f"would overwrite {path}, which is not a file")
        if self.overwrite:
            return
        status = os.lstat(path)
        # An empty file has nothing to lose, and is how scripts reserve a name.
        reason = NOT_OURS if stat.S_ISLNK(status.st_mode) else status.st_size and objection(path)
        if reason:
            raise InputError(f"would overwrite {path}, {reason}; move it, or add --overwrite")

    def is_original(self, path: str) -> bool:
        return os.path.exists(path) and identity(os.stat(path)) in self.originals

    @contextmanager
    def staged(self, path: str, objection: Objection) -> Iterator[BinaryIO]:
        """Yield a hidden file, which takes the name `path` if the block succeeds.

        What is there is judged only then, since it may have come or changed during the work.
        """
        try:
            file = _new_partial(path)
        except OSError as error:
            raise FileError.of(Path(path), error) from error
        try:
            with file:
                yield file
                file.flush()
                if sys.platform == "win32":
                    file.close()  # an open file can be neither renamed nor cleared away there
                try:
                    os.link(file.name, path)  # unlike a rename, this loses to another job
                except OSError:  # the name is taken, or the file system has no links
                    self.check(path, objection)
                    os.replace(file.name, path)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(file.name)


def identity(status: os.stat_result) -> int:
    """The same for every name and link of one file."""
    return status.st_dev << 128 | status.st_ino


def clear_partial_files(folder: str) -> None:
    """Remove what killed jobs were writing. A running job holds a lock on each of its own."""
    with suppress(OSError), os.scandir(folder or os.curdir) as entries:
        for entry in entries:
            if PARTIAL_NAME.fullmatch(entry.name.lower()) and entry.is_file(follow_symlinks=False):
                with suppress(OSError), open(entry, "r+b") as file:
                    _lock(file, wait=False)
                    os.unlink(entry)


def _new_partial(path: str) -> BinaryIO:
    folder = os.path.dirname(path)
    while True:
        name = os.path.join(folder, PARTIAL_PREFIX + os.urandom(16).hex())
        try:
            file = open(name, "x+b", BLOCK_BYTES)  # noqa: SIM115
        except FileNotFoundError:
            os.makedirs(folder, exist_ok=True)
            file = open(name, "x+b", BLOCK_BYTES)  # noqa: SIM115
        with suppress(OSError):  # where there are no locks, nothing is cleared either
            _lock(file, wait=True)
        if os.access(name, os.F_OK):  # or another job cleared it in the instant before the lock
            return file
        file.close()


def _lock(file: BinaryIO, wait: bool) -> None:
    """Until the file is closed, or its process dies."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
