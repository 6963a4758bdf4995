"""Decides where each input's result goes, so that no original is lost."""

import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from keras_gln.errors import InputError
from keras_gln.media.files import PICTURE_SUFFIXES, VIDEO_SUFFIXES, find_files, is_video
from keras_gln.media.video import is_video_by_us
from keras_gln.media.writing import is_written_by_us

SUFFIXES = PICTURE_SUFFIXES | VIDEO_SUFFIXES
H264_SUFFIXES = (".m4v", ".mkv", ".mov", ".mp4")


@dataclass(frozen=True)
class Task:
    source: Path
    target: Path
    sheet: Path | None
    faces: Path | None  # a folder


def plan(
    inputs: Sequence[Path], out: Path, sheets: bool = False, faces: bool = False
) -> tuple[list[Task], list[InputError]]:
    """The tasks, and the inputs that cannot be done.

    `out` is a folder, unless it is named like a picture or a video. In a folder, results are laid
    out like their inputs, and they replace nothing but earlier results.
    """
    sources, problems = _gather(inputs, out)
    originals = {_identity(source) for source in sources} - {None}
    targets = _targets(sources, out)
    taken = set(targets.values())
    tasks = []
    for source, target in targets.items():
        sheet = target.with_suffix(".sheet.png") if sheets else None
        try:
            if sheet in taken:
                raise InputError(f"its sheet would overwrite the result {sheet}")
            for path in filter(None, (target, sheet)):
                if _identity(path) in originals:
                    raise InputError(f"its result would overwrite the input {path}")
                if path != out:
                    check_replaceable(path)
        except InputError as error:
            problems.append(InputError(f"{source}: {error}"))
        else:
            tasks.append(
                Task(source, target, sheet, target.with_suffix(".faces") if faces else None)
            )
    return tasks, problems


def check_replaceable(path: Path) -> None:
    if os.path.lexists(path) and not (is_video_by_us if is_video(path) else is_written_by_us)(path):
        raise InputError(f"its result would overwrite {path}, which gln did not write")


def _gather(inputs: Sequence[Path], out: Path) -> tuple[dict[Path, Path], list[InputError]]:
    """Each file, with its path within the input that named it."""
    sources: dict[Path, Path] = {}
    problems: list[InputError] = []
    for given in inputs:
        if given.is_dir():
            found = find_files(given, SUFFIXES, skip=out, on_unreadable=problems.append)
            sources |= {path: path.relative_to(given) for path in found}
            if not found:
                problems.append(InputError(f"{given}: no pictures in this folder"))
        elif given.exists():
            sources[given] = Path(given.name)
        else:
            problems.append(InputError(f"{given}: no such file or folder"))
    return sources, problems


def _targets(sources: dict[Path, Path], out: Path) -> dict[Path, Path]:
    if out.suffix.lower() in SUFFIXES and not out.is_dir():
        if len(sources) > 1:
            raise InputError(f"{out}: one file cannot hold {len(sources)} results; name a folder")
        if any(map(is_video, sources)):
            if out.suffix.lower() not in H264_SUFFIXES:
                raise InputError(f"{out}: a video is saved as one of {', '.join(H264_SUFFIXES)}")
        elif sources and is_video(out):
            raise InputError(f"{out}: a picture cannot be saved as a video")
        return dict.fromkeys(sources, out)
    if out.is_file():
        raise InputError(f"{out}: not a folder, and not named like a picture")
    taken: set[str] = set()
    # Files that keep their format choose first, so that `a.png` keeps its name beside `a.jpg`.
    in_turn = sorted(sources, key=lambda path: path.suffix.lower() != _result_suffix(path))
    return {source: out / _free_name(sources[source], taken) for source in in_turn}


def _result_suffix(path: Path) -> str:
    if not is_video(path):
        return ".png"
    suffix = path.suffix.lower()
    return suffix if suffix in H264_SUFFIXES else ".mkv"  # which holds any sound


def _free_name(relative: Path, taken: set[str]) -> Path:
    """`a.png`, or else `a.jpg.png`, `a-2.png` and so on. Some file systems ignore case."""
    suffix = _result_suffix(relative)
    plain = [relative.stem] if relative.suffix.lower() == suffix else [relative.stem, relative.name]
    stems = itertools.chain(plain, (f"{relative.stem}-{number}" for number in itertools.count(2)))
    names = (relative.with_name(stem + suffix) for stem in stems)
    name = next(name for name in names if str(name).casefold() not in taken)
    taken.add(str(name).casefold())
    return name


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name and link of one file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
