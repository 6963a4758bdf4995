"""Finds a job's inputs, and decides where the result of each one goes."""

import os
import re
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from keras_gln.batch.naming import Task, check_sheets, name_results
from keras_gln.batch.placing import identity
from keras_gln.batch.seal import is_marked, suffix_of
from keras_gln.errors import InputError
from keras_gln.media.files import find_files
from keras_gln.media.kinds import RESULT_SUFFIXES, is_candidate
from keras_gln.media.writing import FORMATS

LIKE_A_FORMAT = re.compile(r"\.(?=(\d*[a-z]){2})[a-z\d]{2,4}")  # `.pdf` or `.cr2`, but not `.v2`


@dataclass
class Plan:
    """
    Attributes:
        is_named: The user named the result's file, so it may replace that of another input.
        tasks: One for each input, in the order given.
        originals: The `identity` of each file that the job reads.
        passed_over: How many earlier results lay among the inputs.
    """

    is_named: bool
    sheets: bool
    faces: bool
    tasks: list[Task] = field(default_factory=list)
    originals: set[int] = field(default_factory=set)
    passed_over: int = 0

    def protect(self, path: str | Path) -> None:
        """Count a file that the job reads, such as a model, among its inputs."""
        if os.path.isfile(path):
            self.originals.add(identity(os.stat(path)))


def plan(
    inputs: Sequence[str | Path],
    out: str | Path,
    suffix: str | None = None,
    sheets: bool = False,
    faces: bool = False,
) -> Plan:
    """Lay results out like their inputs in the folder `out`, unless it is named like a file.

    Args:
        suffix: The format of results in a folder, such as ".jpg". That of a picture leaves videos
            as they would be, and the reverse.
        sheets: Also write a before-and-after sheet of each.
        faces: Also write each face.
    """
    if suffix and suffix not in RESULT_SUFFIXES:
        raise InputError(_no_such_format(suffix))
    is_named = _names_a_file(os.fspath(out), suffix, inputs)
    job = Plan(is_named, sheets, faces)
    for given in dict.fromkeys(map(Path, inputs)):
        if os.path.isdir(given):
            job.tasks += _folder(given, Path(out), job)
        else:
            job.tasks.append(_file(given, given.name, job))
    if len(inputs) > 1:  # a file may also lie in a folder that was given
        job.tasks = list({task.problem or task.source: task for task in job.tasks}.values())
    tasks = [task for task in job.tasks if not task.problem]
    if not is_named:
        name_results(tasks, str(Path(out)), suffix)
    elif len(tasks) > 1:
        raise InputError(f"{out}: one file cannot hold {len(tasks)} results; name a folder")
    elif tasks:
        tasks[0].target = str(Path(out))
    if sheets:
        check_sheets(tasks)
    return job


def _names_a_file(out: str, suffix: str | None, inputs: Sequence[str | Path]) -> bool:
    ending = suffix_of(out)  # none, if it ends in a slash
    if os.path.isdir(out):
        return False
    if ending in RESULT_SUFFIXES:
        if suffix and FORMATS.get(suffix, suffix) != FORMATS.get(ending, ending):
            raise InputError(f"{out}: its name asks for another format than {suffix[1:]}")
        return True
    if os.path.lexists(Path(out)):
        raise InputError(f"{out}: not a folder, and not named like a picture or a video")
    if LIKE_A_FORMAT.fullmatch(ending):
        import mimetypes

        if mimetypes.guess_type(f"a{ending}")[0] or (len(inputs) == 1 and Path(*inputs).is_file()):
            raise InputError(f"{out}: {_no_such_format(ending)}; for a folder, write {out}/")
    return False


def _no_such_format(suffix: str) -> str:
    return f"results cannot be saved as {suffix}, only as {' '.join(sorted(RESULT_SUFFIXES))}"


def _folder(folder: Path, out: Path, job: Plan) -> list[Task]:
    tasks, earlier, depth = [], job.passed_over, len(folder.parts)

    def add_unreadable(error: InputError) -> None:
        tasks.append(Task(str(folder), problem=str(error)))

    for path in filter(is_candidate, find_files(folder, skip=out, on_unreadable=add_unreadable)):
        if _is_earlier_result(path):
            job.passed_over += 1
        else:
            tasks.append(_file(path, os.sep.join(path.parts[depth:]), job))
    if tasks:
        return tasks
    cause = "no pictures or videos in this folder"
    if job.passed_over > earlier:
        cause = "it holds only earlier results; to upscale those again, name each file"
    return [Task(str(folder), problem=f"{folder}: {cause}")]


def _is_earlier_result(path: Path) -> bool:
    try:
        return os.path.isfile(path) and is_marked(path)
    except OSError:
        return False  # the fault is reported once the file is read


def _file(path: Path, name: str, job: Plan) -> Task:
    """Until results are named, its target is `name`: its path within the input that gave it."""
    try:
        status = os.stat(path)
    except OSError as error:
        is_missing = isinstance(error, FileNotFoundError)
        cause = "no such file or folder" if is_missing else error.strerror
        return Task(str(path), problem=f"{path}: {cause}")
    if not stat.S_ISREG(status.st_mode):
        return Task(str(path), problem=f"{path}: not an ordinary file")
    job.originals.add(identity(status))
    return Task(str(path), name, status.st_size)
