"""Finds a job's inputs, and decides where the result of each one goes."""

import itertools
import logging
import os
import re
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from keras_gln.batch.extras import FACES, SHEET, face_ending
from keras_gln.batch.record import Records, entry_of
from keras_gln.errors import InputError
from keras_gln.faces.face import Face
from keras_gln.media.atomic import PARTIAL_PREFIX
from keras_gln.media.files import find_files
from keras_gln.media.kinds import INPUT_SUFFIXES, RESULT_SUFFIXES, Kind, is_candidate, kind_of
from keras_gln.media.writing import FORMATS
from keras_gln.threads import in_groups

logger = logging.getLogger(__name__)

LIKE_A_FORMAT = re.compile(r"\.(?=(\d*[a-z]){2})[a-z\d]{2,4}")  # `.pdf` or `.cr2`, but not `.v2`
# Too common to be worth opening twice. An animation among them is named as a still would be.
PLAIN_SUFFIXES = {".jpeg", ".jpg", ".png"}
FILES_IN_A_LOOKUP = 500


@dataclass(slots=True)
class Task:
    """Paths are strings, which take a third of the memory in a job of many thousands."""

    source: str
    target: str = ""
    size: int = 0  # of the source, in bytes
    problem: str | None = None  # why it cannot be done, if that is known already
    boxes: Sequence[Face] = ()  # faces to add to those that are found
    only_faces: bool = False  # its target then only names its other files

    @property
    def suffix(self) -> str:
        return self.target[self.target.rindex(".") :]

    @property
    def main_ending(self) -> str:
        """Of the file that stands for all of its others."""
        return face_ending(1) if self.only_faces else self.suffix

    def path(self, ending: str) -> str:
        """Its files differ only in their endings: `.png`, `.sheet.png`, `.faces/001.png`."""
        return self.target.rpartition(".")[0] + ending


@dataclass
class Plan:
    """
    Attributes:
        folder: The output folder, or that of the one result that the user named.
        extras: What to save beside each result, from `extras.EXTRAS`.
        tasks: One for each input, in the order given.
        originals: The `identity` of each file that the job reads.
        passed_over: The earlier results that lay among the inputs.
    """

    folder: Path
    extras: Sequence[str] = ()
    tasks: list[Task] = field(default_factory=list)
    originals: set[int] = field(default_factory=set)
    passed_over: list[str] = field(default_factory=list)
    records: Records = field(default_factory=Records)

    def protect(self, path: str | Path) -> None:
        """Count a file that the job reads, such as a model, among its inputs."""
        if os.path.isfile(path):
            self.originals.add(identity(os.stat(path)))


def make_plan(
    inputs: Sequence[str | Path],
    out: str | Path,
    suffix: str | None = None,
    extras: Sequence[str] = (),
    only_faces: bool = False,
) -> Plan:
    """Lay results out like their inputs in the folder `out`, unless it is named like a file.

    Args:
        suffix: The format of results in a folder, such as ".jpg". That of a picture leaves videos
            as they would be, and the reverse.
        only_faces: Write the extras, which must include the faces, and no result.
    """
    if suffix and suffix not in RESULT_SUFFIXES:
        raise InputError(_no_such_format(suffix))
    is_file = _names_a_file(os.fspath(out), suffix, inputs)
    plan = Plan(Path(out).parent if is_file else Path(out), extras)
    for given in dict.fromkeys(map(Path, inputs)):
        if os.path.isdir(given):
            plan.tasks += _tasks_in(given, Path(out), plan)
        else:
            plan.tasks.append(_task(str(given), given.name, plan))
    if len(inputs) > 1:  # a file may also lie in a folder that was given
        plan.tasks = list({task.problem or task.source: task for task in plan.tasks}.values())
    tasks = [task for task in plan.tasks if not task.problem]
    for task in tasks:
        task.only_faces = only_faces
    if not is_file:
        _name_results(tasks, str(Path(out)), suffix, bool(extras))
    elif len(tasks) > 1:
        raise InputError(f"{out}: one file cannot hold {len(tasks)} results; name a folder")
    elif tasks:
        tasks[0].target = str(Path(out))
    if SHEET in extras:
        _check_sheets(tasks)
    if tasks and plan.passed_over:
        _name_passed_over(plan)
    return plan


def identity(status: os.stat_result) -> int:
    """The same for every name and link of one file."""
    return status.st_dev << 128 | status.st_ino


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()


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


def _tasks_in(folder: Path, out: Path, plan: Plan) -> list[Task]:
    tasks, earlier, depth = [], len(plan.passed_over), len(folder.parts)

    def add_unreadable(error: InputError) -> None:
        tasks.append(Task(str(folder), problem=str(error)))

    paths = find_files(folder, skip=out, on_unreadable=add_unreadable, on_hidden=_name_hidden)
    for path, is_result in _tell_results(filter(is_candidate, paths), plan.records):
        if is_result:
            plan.passed_over.append(str(path))
        else:
            tasks.append(_task(str(path), os.sep.join(path.parts[depth:]), plan))
    if out.is_dir() and folder.resolve() in out.resolve().parents:
        for path, is_result in _tell_results(filter(is_candidate, find_files(out)), plan.records):
            if not is_result:
                logger.warning("%s: passed over, since it lies in the output folder", path)
    if tasks:
        return tasks
    cause = "no pictures or videos in this folder"
    if len(plan.passed_over) > earlier:
        cause = "it holds only earlier results; to upscale those again, name each file"
    return [Task(str(folder), problem=f"{folder}: {cause}")]


def _tell_results(paths: Iterator[Path], records: Records) -> Iterator[tuple[Path, bool]]:
    """Each path, and whether it is an unedited result."""
    for group in in_groups(paths, lambda path: 1, FILES_IN_A_LOOKUP):
        known = records.versions(map(str, group))
        for path in group:
            yield path, entry_of(str(path), known.get(str(path), {})) is not None


def _name_hidden(path: Path) -> None:
    """If it is a picture or a folder with one. macOS's `._NAME` is only named like a picture."""
    inside = (name for _, _, names in os.walk(path) for name in names)
    for name in itertools.chain([path.name], inside):
        if suffix_of(name) in INPUT_SUFFIXES and not name.startswith(("._", PARTIAL_PREFIX)):
            logger.warning("%s: passed over, since it is hidden", path)
            return


def _name_passed_over(plan: Plan) -> None:
    """But for this job's own results, which are no surprise."""
    tasks = (task for task in plan.tasks if not task.problem)
    own = {os.path.abspath(task.path(end)) for task in tasks for end in (task.suffix, SHEET, FACES)}
    for path in plan.passed_over:
        if own.isdisjoint(map(os.path.abspath, (path, os.path.dirname(path)))):
            logger.warning("%s: passed over, since it is an earlier result", path)


def _task(path: str, name: str, plan: Plan) -> Task:
    """Until results are named, its target is `name`: its path within the input that gave it."""
    try:
        status = os.stat(path)
    except OSError as error:
        is_missing = isinstance(error, FileNotFoundError)
        cause = "no such file or folder" if is_missing else error.strerror
        return Task(path, problem=f"{path}: {cause}")
    if not stat.S_ISREG(status.st_mode):
        return Task(path, problem=f"{path}: not an ordinary file")
    plan.originals.add(identity(status))
    return Task(path, name, status.st_size)


def _name_results(tasks: Sequence[Task], folder: str, wanted: str | None, by_stem: bool) -> None:
    """Turn each target from a path within an input into that of its result.

    Args:
        by_stem: Results may not even share a stem, since their extras are named by it.
    """

    def key(name: str) -> str:
        """Some file systems ignore case."""
        return (os.path.splitext(name)[0] if by_stem else name).casefold()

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
                while key(name) in taken:
                    name = next(spare(task.target, suffix))
                taken.add(key(name))
                task.target = prefix + name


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


def _check_sheets(tasks: Sequence[Task]) -> None:
    targets = {task.target.casefold() for task in tasks}
    for task in tasks:
        if not task.problem and task.path(SHEET).casefold() in targets:
            task.problem = f"{task.source}: its sheet would overwrite the result {task.path(SHEET)}"
