"""Laying files out, and seeing what became of them."""

from pathlib import Path

import numpy as np
from videos import write_video


def files_in(folder):
    """Hidden ones too, but for the record of results."""
    paths = (p for p in Path(folder).rglob("*") if p.is_file() and p.name != ".gln-record")
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def contents(folder="."):
    return {name: Path(folder, name).read_bytes() for name in files_in(folder)}


def stamps(folder="."):
    """These change when a file is written again, even with the same bytes."""
    statuses = {name: Path(folder, name).stat() for name in files_in(folder)}
    return {name: (status.st_ino, status.st_mtime_ns) for name, status in statuses.items()}


def save(picture, *names):
    """A name like a video's gets three frames of it."""
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix in (".mkv", ".mov", ".mp4"):
            write_video(path, [np.asarray(picture)] * 3)
        else:
            picture.save(path)
