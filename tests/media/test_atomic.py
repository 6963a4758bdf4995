"""A file is replaced whole or not at all."""

import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from disk import contents, files_in

from keras_gln.media.atomic import atomic_file, atomic_path, locked, remove_abandoned

DYING = """
import os, pathlib, sys
from keras_gln.media.atomic import atomic_file

with atomic_file(pathlib.Path(sys.argv[1])):
    os._exit(0)
"""


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replacement_keeps_the_mode_and_is_never_more_open(tmp_path, mode):
    path = tmp_path / "a.txt"
    path.write_text("old")
    path.chmod(mode)
    with atomic_path(path, durable=True) as partial:
        assert partial.suffix == ".txt"
        assert partial.stat().st_mode & 0o077 == mode & 0o077
        partial.write_text("new")
    assert stat.S_IMODE(path.stat().st_mode) == mode
    assert contents(tmp_path) == {"a.txt": b"new"}


@pytest.mark.parametrize("failing", ["write", "rename"])
def test_a_replacement_that_fails_deletes_nothing(tmp_path, monkeypatch, failing):
    def fail(*arguments):
        raise OSError(28, "No space left on device")

    def replace():
        with atomic_file(path) as file:
            (fail if failing == "write" else file.write)(b"new")

    path = tmp_path / "a.txt"
    path.write_text("old")
    monkeypatch.setattr(os, "replace", fail)
    with pytest.raises(OSError, match=r"No space left on device: .*a\.txt"):
        replace()
    assert contents(tmp_path) == {"a.txt": b"old"}


def test_only_a_dead_writers_files_are_cleared(tmp_path):
    (tmp_path / ".gln-partial-notes.png").write_text("the user's")
    subprocess.run([sys.executable, "-c", DYING, tmp_path / "dead.png"], check=True)
    assert len(files_in(tmp_path)) > 1
    with atomic_file(tmp_path / "live.png"):
        remove_abandoned(tmp_path)
    assert files_in(tmp_path) == [".gln-partial-notes.png", "live.png"]


def test_a_lock_has_one_holder_at_a_time_and_leaves_no_file(tmp_path):
    def count(_):
        with locked(tmp_path / "lock"):
            counter.write_text(str(int(counter.read_text()) + 1))

    counter = tmp_path / "counter"
    counter.write_text("0")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(200)))
    assert contents(tmp_path) == {"counter": b"200"}
