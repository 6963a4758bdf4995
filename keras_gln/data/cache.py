"""Keeps decoded pictures on disk, so that each is decoded once and memory does not grow."""

import os
import pickle
import shutil
import sqlite3
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

T = TypeVar("T")

PAGE = 8192  # bytes


class DiskCache(Generic[T]):
    """`read`, remembered in one of SQLite's temporary databases.

    Its file has no name, so no other process can reach it, and not even a kill leaves it behind.
    Once half of the disk's free space is taken, further pictures are read afresh each time.
    """

    def __init__(self, read: Callable[[Path], T]) -> None:
        self._read, self._lock = read, threading.Lock()
        self._store = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        self._run(f"PRAGMA page_size = {PAGE}")
        self._run(f"PRAGMA max_page_count = {_space_to_leave() // PAGE}")
        self._run("CREATE TABLE cache (path BLOB PRIMARY KEY, value BLOB)")
        weakref.finalize(self, self._store.close).atexit = False  # a pipeline may still be reading

    def __getitem__(self, path: Path) -> T:
        key = os.fsencode(path)
        for (stored,) in self._run("SELECT value FROM cache WHERE path = ?", key):
            return pickle.loads(stored)
        value = self._read(path)
        if _free_space() > _space_to_leave():
            self._run("INSERT OR IGNORE INTO cache VALUES (?, ?)", key, pickle.dumps(value))
        return value

    def _run(self, statement: str, *values: bytes) -> list[tuple[bytes]]:
        with self._lock, suppress(sqlite3.Error):  # a full or read-only disk costs only time
            return self._store.execute(statement, values).fetchall()
        return []


def _free_space() -> int:
    return shutil.disk_usage(tempfile.gettempdir()).free


@cache
def _space_to_leave() -> int:
    return _free_space() // 2
