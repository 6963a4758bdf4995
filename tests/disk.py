"""Laying files out, and seeing what became of them."""

from pathlib import Path

import av
import numpy as np


def files_in(folder):
    """Hidden ones too."""
    paths = filter(Path.is_file, Path(folder).rglob("*"))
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
            _save_video(picture, path)
        else:
            picture.save(path)


def _save_video(picture, path):
    with av.open(str(path), "w") as video:
        stream = video.add_stream("libx264", 10, width=picture.width, height=picture.height)
        for _ in range(3):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")))
        video.mux(stream.encode())
