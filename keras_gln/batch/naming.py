"""Gives each input's files names of their own."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from keras_gln.batch.seal import suffix_of
from keras_gln.errors import InputError
from keras_gln.media.kinds import Kind, kind_of

# Too common to be worth opening twice. An animation among them is named as a still would be.
PLAIN_SUFFIXES = {".jpeg", ".jpg", ".png"}


@dataclass(slots=True)
class Task:
    """Paths are strings, which take a third of the memory in a job of many thousands."""

    source: str
    target: str = ""
    size: int = 0  # of the source, in bytes
    problem: str | None = None  # why it cannot be done, if that is known already

    @property
    def sheet(self) -> str:
        return os.path.splitext(self.target)[0] + ".sheet.png"

    @property
    def faces_folder(self) -> str:
        return os.path.splitext(self.target)[0] + ".faces"


def name_results(tasks: Sequence[Task], folder: str, wanted: str | None) -> None:
    """Turn each target from a path within an input into that of its result."""
    suffixes = [_result_suffix(task, wanted) for task in tasks]
    if wanted and wanted not in suffixes and any(suffixes):
        raise InputError(f"none of these inputs can be saved as {wanted[1:]}")
    prefix = "" if folder == os.curdir else os.path.join(folder, "")
    taken: set[str] = set()
    spare = cache(_other_names)  # so that many files of one name search on, not anew
    # Files that keep their format choose first, so that `a.png` keeps its name beside `a.jpg`.
    for keeps_format in (True, False):
        for task, suffix in zip(tasks, suffixes, strict=True):
            if suffix and task.source.lower().endswith(suffix) == keeps_format:
                name = os.path.splitext(task.target)[0] + suffix
                while name.casefold() in taken:
                    name = next(spare(task.target, suffix))
                taken.add(name.casefold())  # some file systems ignore case
                task.target = prefix + name


def check_sheets(tasks: Sequence[Task]) -> None:
    targets = {task.target.casefold() for task in tasks}
    for task in tasks:
        if not task.problem and task.sheet.casefold() in targets:
            task.problem = f"{task.source}: its sheet would overwrite the result {task.sheet}"


def _result_suffix(task: Task, wanted: str | None) -> str:
    if suffix_of(task.source) in PLAIN_SUFFIXES:
        return wanted if wanted in Kind.STILL.suffixes else ".png"
    try:
        kind = kind_of(Path(task.source))
    except InputError as error:
        task.problem = str(error)
        return ""
    if wanted and (wanted in Kind.VIDEO.suffixes) == (kind is Kind.VIDEO):
        return wanted
    return kind.default_suffix(Path(task.source))


def _other_names(source: str, suffix: str) -> Iterator[str]:
    """For when `a.png` is taken: `a.jpg.png`, `a-2.png` and so on."""
    stem, own = os.path.splitext(source)
    if own.lower() != suffix:
        yield source + suffix
    yield from (f"{stem}-{number}{suffix}" for number in itertools.count(2))
