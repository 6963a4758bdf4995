"""Keeps decoded pictures on disk, so that each is decoded once and memory does not grow."""

import pickle
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import IO, Generic, TypeVar

T = TypeVar("T")


class DiskCache(Generic[T]):
    """`read`, remembered in a nameless temporary file that goes when the process does.

    Once half of the disk's free space is taken, further pictures are read afresh each time.
    """

    def __init__(self, read: Callable[[Path], T]) -> None:
        self._read = read
        self._places: dict[Path, int] = {}
        self._lock = threading.Lock()

    def __getitem__(self, path: Path) -> T:
        with self._lock:
            if path in self._places:
                self._file.seek(self._places[path])
                return pickle.load(self._file)
        value = self._read(path)
        with self._lock, suppress(OSError):  # a full or read-only disk costs only time
            if _free_space() > _space_to_leave() and path not in self._places:
                place = self._file.seek(0, 2)
                pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)
                self._file.flush()
                self._places[path] = place
        return value

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file


def _free_space() -> int:
    return shutil.disk_usage(tempfile.gettempdir()).free


@cache
def _space_to_leave() -> int:
    return _free_space() // 2
