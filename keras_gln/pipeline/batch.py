"""Upscales files and folders. One bad file never stops the others, and no original is lost."""

import itertools
import os
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from keras_gln.errors import InputError
from keras_gln.pipeline.files import PICTURE_SUFFIXES, find_pictures, is_result, write_result
from keras_gln.pipeline.head import Head

if TYPE_CHECKING:
    from keras_gln.pipeline.upscaler import Upscaler


@dataclass(frozen=True)
class Task:
    source: Path
    target: Path


def plan(inputs: Sequence[Path], out: Path) -> tuple[list[Task], list[InputError]]:
    """Where each picture's result goes, and the inputs that cannot be done.

    `out` is a folder, unless it is named like a picture. In a folder, results are PNG files laid
    out like their inputs, and they replace nothing but earlier results.
    """
    sources, problems = _gather(inputs, out)
    originals = {_identity(source) for source in sources} - {None}
    tasks = []
    for source, target in _targets(sources, out).items():
        if _identity(target) in originals:
            problems.append(InputError(f"{source}: its result would overwrite the input {target}"))
        elif target != out and os.path.lexists(target) and not is_result(target):
            cause = f"its result would overwrite {target}, which gln did not write"
            problems.append(InputError(f"{source}: {cause}"))
        else:
            tasks.append(Task(source, target))
    return tasks, problems


def carry_out(tasks: Sequence[Task], upscaler: "Upscaler") -> Iterator[InputError | None]:
    """Do the tasks, yielding once for each: None if it is done, or else what went wrong."""
    under_way: deque[Task] = deque()
    unreadable: deque[InputError] = deque()

    def read() -> Iterator[Head]:
        for task in tasks:
            try:
                head = Head.of(task.source)
            except InputError as error:
                unreadable.append(error)
            else:
                under_way.append(task)
                yield head

    for result in upscaler.map(read()):
        assert isinstance(result, Image.Image)
        try:
            write_result(result, under_way.popleft().target)
        except InputError as error:
            yield error
        else:
            yield None
        while unreadable:
            yield unreadable.popleft()
    yield from unreadable


def _gather(inputs: Sequence[Path], out: Path) -> tuple[dict[Path, Path], list[InputError]]:
    """Each picture, with its path within the input that named it."""
    sources: dict[Path, Path] = {}
    problems: list[InputError] = []
    for given in inputs:
        if given.is_dir():
            found = find_pictures(given, skip=out, on_unreadable=problems.append)
            sources |= {path: path.relative_to(given) for path in found}
            if not found:
                problems.append(InputError(f"{given}: no pictures in this folder"))
        elif given.exists():
            sources[given] = Path(given.name)
        else:
            problems.append(InputError(f"{given}: no such file or folder"))
    return sources, problems


def _targets(sources: dict[Path, Path], out: Path) -> dict[Path, Path]:
    if out.suffix.lower() in PICTURE_SUFFIXES and not out.is_dir():
        if len(sources) > 1:
            raise InputError(f"{out}: one file cannot hold {len(sources)} results; name a folder")
        return dict.fromkeys(sources, out)
    if out.is_file():
        raise InputError(f"{out}: not a folder, and not named like a picture")
    taken: set[str] = set()
    # PNG files choose first, so that `a.png` keeps its name beside `a.jpg`.
    in_turn = sorted(sources, key=lambda path: path.suffix.lower() != ".png")
    return {source: out / _free_name(sources[source], taken) for source in in_turn}


def _free_name(relative: Path, taken: set[str]) -> Path:
    """`a.png`, or else `a.jpg.png`, `a-2.png` and so on. Some file systems ignore case."""
    plain = [relative.stem] if relative.suffix.lower() == ".png" else [relative.stem, relative.name]
    stems = itertools.chain(plain, (f"{relative.stem}-{number}" for number in itertools.count(2)))
    names = (relative.with_name(f"{stem}.png") for stem in stems)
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
