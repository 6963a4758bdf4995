"""Which pictures of a folder are for training, validation and testing."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from keras_gln.errors import InputError
from keras_gln.media.files import PICTURE_SUFFIXES, find_files

SPLIT_FOLDERS = {
    "test": {"test", "testing"},
    "val": {"val", "valid", "validation"},
    "train": {"train", "training"},
}
VALIDATION_SHARE = 0.1
VALIDATION_PICTURES = 200


def list_splits(
    folder: Path, splits: Sequence[str], skip: Path | Sequence[Path | None] | None = None
) -> list[list[Path]]:
    """The pictures of each of `splits`, which are "train", "val" or "test".

    Subfolders with those names decide. Without `val/`, some of the training people are held out.
    Without any of them, "test" is the whole folder. Subfolders in `skip` are left out.
    """
    for split in set(splits) - SPLIT_FOLDERS.keys():
        raise InputError(f"split must be 'train', 'val' or 'test', not {split!r}")
    named: dict[str | None, list[Path]] = defaultdict(list)
    for path in list_pictures(folder, skip):
        named[_named_split(path.relative_to(folder))].append(path)

    test = named[None] if named.keys() == {None} else named["test"]
    train, val = named["train"] or named[None], named["val"]
    if train and not val and set(splits) != {"test"}:
        train, val = _hold_out_people(train, folder)
    pictures = {"train": train, "val": val, "test": test}
    for split in splits:
        if not pictures[split]:
            raise InputError(f"{folder}: no pictures for the {split} split")
    return [pictures[split] for split in splits]


def list_pictures(folder: Path, skip: Path | Sequence[Path | None] | None = None) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    root, paths = folder.resolve(), find_files(folder, PICTURE_SUFFIXES)
    for skipped in filter(None, skip if isinstance(skip, Sequence) else [skip]):
        if root in skipped.resolve().parents:
            inside = folder / skipped.resolve().relative_to(root)
            paths = [path for path in paths if not path.is_relative_to(inside)]
    if not paths:
        raise InputError(f"{folder}: no pictures in this folder")
    return paths


def name_without_number(path: Path) -> str:
    return re.sub(r"[\W_]*\d+\W*$", "", path.stem)


def _named_split(relative: Path) -> str | None:
    parts = {part.lower() for part in relative.parent.parts}
    return next((split for split, names in SPLIT_FOLDERS.items() if names & parts), None)


def _hold_out_people(pictures: list[Path], folder: Path) -> tuple[list[Path], list[Path]]:
    """People are told apart by folder, else by a name like `Ada_0001.jpg`, else not at all."""
    depth = len(Path(os.path.commonpath([path.parent for path in pictures])).parts)

    def subfolder(path: Path) -> str:
        return "".join(path.parent.parts[depth : depth + 1])

    wanted = min(VALIDATION_PICTURES, max(1, VALIDATION_SHARE * len(pictures)))
    for person in (subfolder, name_without_number, lambda path: "/".join(path.parts[depth:])):
        held = _some_people(pictures, person, wanted)
        if len(held) >= wanted / 2:
            return [path for path in pictures if path not in held], sorted(held)
    raise InputError(f"{folder}: training needs at least two pictures, one of them to validate on")


def _some_people(pictures: list[Path], person: Callable[[Path], str], wanted: float) -> set[Path]:
    """All the pictures of enough people to make up `wanted`, but never more than half of all."""
    people = defaultdict(list)
    for path in pictures:
        people[os.fsencode(person(path))].append(path)
    held: set[Path] = set()
    # Hashing keeps the choice steady as a folder grows. The much-photographed stay for training.
    for name in sorted(
        people, key=lambda name: (len(people[name]) > wanted, hashlib.sha256(name).digest())
    ):
        if len(held) < wanted and len(held) + len(people[name]) <= len(pictures) / 2:
            held.update(people[name])
    return held
