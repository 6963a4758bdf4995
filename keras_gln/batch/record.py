"""The hidden SQLite file in an output folder that says what each result there was made from.

A row states that these bytes, under this name, came from that input. It is written before its file
gets the name, and counts only while the bytes match. So no kill, edit or copy can make a row lie,
and losing one only turns a result into a file that `gln` will not touch.
"""

import hashlib
import json
import logging
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from keras_gln.media.atomic import AnyPath, discard, locked

logger = logging.getLogger(__name__)

RECORD_NAME = ".gln-record"
NAMES_IN_A_QUERY = 500
# Network file systems trip over SQLite's byte-range locks, so a lock file stands in for them
# wherever it can. Like the results, the record outlasts a kill but is not flushed for a power cut.
OPTIONS = "nolock=1" if os.name == "posix" else ""
SET_UP = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA synchronous = OFF;
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS files (name INTEGER, digest BLOB, entry BLOB, UNIQUE (name, digest));
"""


class Entry(NamedTuple):
    """Where a file came from.

    Attributes:
        input: The digest of the input's bytes.
        settings: The digest of all else that decides the result.
        suffix: That of the result, which this file is or was saved with.
        fields: A result's part of its line in the report, which a skipped input gets too.
        extras: The endings of the files that were saved with a result, by their kind.
    """

    input: str = ""
    settings: str = ""
    suffix: str = ""
    fields: Mapping[str, Any] = {}
    extras: Mapping[str, Sequence[str]] = {}


Versions = dict[str, Entry]  # what has been written under one name, by the digest of its bytes


class Record:
    """Use it while it is `held`. If it cannot be used, it warns once and knows nothing."""

    def __init__(self, folder: AnyPath) -> None:
        self.path = Path(folder, RECORD_NAME)
        self._way_down = lru_cache(maxsize=64)(partial(_way_down, os.path.abspath(folder)))
        self._connection: sqlite3.Connection | None = None
        self._has_warned = False

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other jobs out. It is opened anew each time, so that no cache can be stale."""
        with ExitStack() as stack:
            with suppress(OSError):  # a read-only folder can still be read
                stack.enter_context(locked(self.path.with_name(f"{RECORD_NAME}.lock")))
            stack.callback(self._close)
            yield

    def versions(self, paths: Iterable[str]) -> dict[str, Versions]:
        """Of those paths that it knows."""
        path_of = {self._key(path): path for path in paths}
        keys, found = list(path_of), defaultdict[str, Versions](dict)
        for start in range(0, len(keys), NAMES_IN_A_QUERY):
            among = ",".join(map(str, keys[start : start + NAMES_IN_A_QUERY]))
            for key, digest, entry in self._read(f"SELECT * FROM files WHERE name IN ({among})"):
                with suppress(AttributeError, KeyError, TypeError, ValueError):  # a damaged row
                    found[path_of[key]][digest.hex()] = Entry(*json.loads(entry))
        return dict(found)

    def add(self, files: Iterable[tuple[str, str, Entry]]) -> None:
        """Each path, digest and entry. Earlier versions stay known, until they are replaced."""
        rows = [
            (self._key(path), bytes.fromhex(digest), json.dumps(entry).encode())
            for path, digest, entry in files
        ]
        self._write("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", rows)

    def keep_only(self, digests: Mapping[str, str]) -> None:
        """Forget any other version of each path, and every one of a path whose digest is empty."""
        rows = [(self._key(path), bytes.fromhex(digest)) for path, digest in digests.items()]
        self._write("DELETE FROM files WHERE name = ? AND digest != ?", rows)

    def _key(self, path: str) -> int:
        """A digest of its path within the folder: the folder may move, and no name is stored."""
        parent, name = os.path.split(path)
        name = self._way_down(parent) + name
        return int.from_bytes(hashlib.sha256(os.fsencode(name)).digest()[:8], signed=True)

    def _read(self, query: str) -> list[Any]:
        try:
            return self._connect().execute(query).fetchall() if self.path.exists() else []
        except (OSError, sqlite3.Error) as error:
            self._warn(error)
            return []

    def _write(self, statement: str, rows: Sequence[Any], may_start_anew: bool = True) -> None:
        if not rows:
            return
        try:
            if self._connection is None:  # it lists faces, and any one result may be private
                os.close(os.open(self.path, os.O_CREAT | os.O_RDWR, 0o600))
            with self._connect() as connection:
                connection.executemany(statement, rows)
        except (OSError, sqlite3.Error) as error:
            self._warn(error)
            if _is_damage(error) and may_start_anew:
                self._close()
                discard(self.path)
                self._write(statement, rows, may_start_anew=False)

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            address = f"{self.path.absolute().as_uri()}?mode=rw&{OPTIONS}"
            self._connection = sqlite3.connect(address, timeout=60, uri=True)
            self._connection.executescript(SET_UP)
        return self._connection

    def _close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _warn(self, error: Exception) -> None:
        if not self._has_warned:
            state = "is damaged" if _is_damage(error) else "cannot be used"
            cause = getattr(error, "strerror", None) or error
            logger.warning(
                "%s %s (%s), so results that it should list are left alone, as your own files are",
                *(self.path, state, cause),
            )
        self._has_warned = True


class Records:
    """Finds a file in the record of any folder that holds it, since output folders may nest."""

    def __init__(self) -> None:
        self._by_folder: dict[Path, Record] = {}

    def of(self, folder: AnyPath) -> Record:
        home = Path(os.path.abspath(folder))
        if home not in self._by_folder:
            self._by_folder[home] = Record(folder)
        return self._by_folder[home]

    def versions(self, paths: Iterable[str]) -> dict[str, Versions]:
        """Of those paths that any record knows. No record may be held meanwhile."""
        by_parent, by_home = defaultdict[str, list[str]](list), defaultdict[Path, list[str]](list)
        for path in paths:
            by_parent[os.path.dirname(path)].append(path)
        for parent, siblings in by_parent.items():
            for home in Path(os.path.abspath(parent), RECORD_NAME).parents:
                # Another user's record is worth a warning only where the job writes.
                if os.access(home / RECORD_NAME, os.F_OK if home in self._by_folder else os.R_OK):
                    by_home[home] += siblings
        found = defaultdict[str, Versions](dict)
        for home, inside in by_home.items():
            record = self.of(home)
            with record.held():
                for path, versions in record.versions(inside).items():
                    found[path] |= versions
        return dict(found)


def entry_of(path: str, versions: Versions) -> Entry | None:
    """None unless the file is one of these versions, to the last byte."""
    with suppress(OSError):
        if versions and os.path.isfile(path):
            return versions.get(file_digest(path))
    return None


def file_digest(path: AnyPath) -> str:
    with open(path, "rb", buffering=0) as file:
        return stream_digest(file)


def stream_digest(file: BinaryIO) -> str:
    file.seek(0)
    digest = hashlib.sha256()
    while block := file.read(2**16):
        digest.update(block)
    return digest.hexdigest()[:32]


def text_digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]


def _way_down(home: str, folder: str) -> str:
    """The same on every system."""
    return Path(os.path.abspath(folder)).relative_to(home).as_posix() + "/"


def _is_damage(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
