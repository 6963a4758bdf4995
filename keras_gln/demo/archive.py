"""Gathers results in one ZIP file."""

import itertools
import re
from pathlib import Path, PurePath
from zipfile import ZipFile


def add_to_archive(archive: Path, result: Path, name: str) -> None:
    """Under a name that leads to no other folder, and that no other member has in any case."""
    wanted = PurePath(re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", name).lstrip(".") or result.name)
    numbered = (f"{wanted.stem}-{number}{wanted.suffix}" for number in itertools.count(2))
    with ZipFile(archive, "a") as members:
        taken = {member.casefold() for member in members.namelist()}
        names = itertools.chain([wanted.name], numbered)
        members.write(result, next(each for each in names if each.casefold() not in taken))
