"""The one way to write a file: under a hidden name, which it leaves only once it is whole.

A writer holds a lock file while it lives, and its partial files carry that file's name. So anyone
can tell which of them a killed process left behind.
"""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

PARTIAL_PREFIX = ".gln-partial-"
PARTIAL_NAME = re.compile(rf"{re.escape(PARTIAL_PREFIX)}([0-9a-f]{{16}})([0-9a-f]{{16}}(\.\w+)?)?")

AnyPath = str | os.PathLike[str]


@contextmanager
def atomic_file(path: Path, durable: bool = False) -> Iterator[BinaryIO]:
    """Yield a file, which takes the place and the mode of `path` only if the block succeeds.

    A `durable` file reaches the disk first, so that not even a power cut leaves half of it.
    """
    writer = Writer()
    try:
        with writer.active(path.parent):
            with writer.stage(path) as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            commit(file.name, path)
    except OSError as error:  # or it would name the hidden file
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


@contextmanager
def atomic_path(path: Path, durable: bool = False) -> Iterator[Path]:
    """As `atomic_file`, for libraries that want a path with the right suffix."""
    with atomic_file(path, durable) as file:
        yield Path(file.name)


@dataclass(frozen=True)
class Writer:
    """Stages files, to `commit` them later. While one process keeps it active, others may stage."""

    token: str = field(default_factory=lambda: os.urandom(8).hex())

    def lock_file(self, folder: AnyPath) -> Path:
        return Path(folder, PARTIAL_PREFIX + self.token)

    @contextmanager
    def active(self, folder: Path) -> Iterator[None]:
        """Guard its partial files, in and under `folder`, from `remove_abandoned`."""
        with locked(self.lock_file(folder)):
            yield

    @contextmanager
    def stage(self, path: AnyPath) -> Iterator[BinaryIO]:
        """Yield a partial file beside `path`. It is deleted if the block fails."""
        name = f"{PARTIAL_PREFIX}{self.token}{os.urandom(8).hex()}{os.path.splitext(path)[1]}"
        file = _create(os.path.join(os.path.dirname(path), name), "x+b")
        try:
            with file:
                _copy_mode(path, file.name, stat.S_IRUSR | stat.S_IWUSR)  # private from the start
                yield file
        except BaseException:
            discard(file.name)
            raise


def commit(partial: str, path: AnyPath, before_replacing: Callable[[], object] = object) -> None:
    """Give a staged file its name. `before_replacing` may raise, to keep what has that name."""
    try:
        os.link(partial, path)  # unlike a rename, this fails if the name is taken
    except OSError:  # it is, or the file system has no links
        before_replacing()
        _copy_mode(path, partial)
        os.replace(partial, path)
    finally:
        discard(partial)


def discard(partial: AnyPath) -> None:
    with suppress(OSError):
        os.unlink(partial)


def remove_abandoned(folder: AnyPath) -> None:
    """Delete the partial files in `folder` whose writers are no longer active."""
    with suppress(OSError), os.scandir(folder or os.curdir) as entries:
        for entry in entries:
            if (match := PARTIAL_NAME.fullmatch(entry.name)) is None:
                continue
            homes = Path(entry.path).absolute().parents
            if all(_remove_if_free(Writer(match[1]).lock_file(home)) for home in homes):
                discard(entry)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock file, which is there only meanwhile. It is free again if its process is killed.

    Nobody waits for it on Windows, or on a file system without locks.
    """
    while True:
        with _create(os.fspath(path), "ab") as file:
            with suppress(OSError):
                _lock(file, wait=True)
            if _has_name(file, path):  # or its last holder has deleted it since it was opened
                try:
                    yield
                finally:
                    _delete_held(file)
                return


def _remove_if_free(lock_file: Path) -> bool:
    """Whether it is gone."""
    with suppress(OSError), open(lock_file, "r+b") as file:
        _lock(file, wait=False)
        if _has_name(file, lock_file):
            _delete_held(file)
    return not os.path.lexists(lock_file)


def _lock(file: BinaryIO, wait: bool) -> None:
    """Not with `filelock`, whose import alone would slow the command's start by a sixth."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


def _delete_held(file: BinaryIO) -> None:
    if sys.platform == "win32":
        file.close()  # there, a file cannot be deleted while any process has it open
    discard(file.name)


def _has_name(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), os.stat(path))
    except OSError:
        return False


def _create(path: str, mode: str) -> BinaryIO:
    try:
        return open(path, mode)  # type: ignore[return-value]
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return open(path, mode)  # type: ignore[return-value]


def _copy_mode(path: AnyPath, partial: str, extra: int = 0) -> None:
    with suppress(OSError):  # nothing is there, or the file system has no modes
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode):
            os.chmod(partial, status.st_mode & 0o777 | extra)
