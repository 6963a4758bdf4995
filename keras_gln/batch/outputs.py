"""The rules of an output folder: what is done already, what may be replaced, and by what steps.

Workers only read inputs and stage files. The job's own process surveys the folder before them and
commits after them, so it alone uses the record, and work that is lost or done twice does no harm.
"""

import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from keras_gln.batch.extras import FACES, SHEET
from keras_gln.batch.plan import Plan, Task, identity, suffix_of
from keras_gln.batch.record import RECORD_NAME, Entry, Versions, entry_of, stream_digest
from keras_gln.errors import InputError
from keras_gln.media.atomic import Writer, commit, discard, remove_abandoned
from keras_gln.media.files import naming
from keras_gln.media.kinds import RESULT_SUFFIXES


class ExistingFile(NamedTuple):
    modified: int  # when the survey found it
    versions: Versions


class StagedFile(NamedTuple):
    partial: str
    digest: str


@dataclass(slots=True)
class Draft:
    """A task on its way from the survey, through a worker, to the commit. Keys are endings.

    Attributes:
        entry: That of its result, once a worker has begun it.
        is_skipped: An earlier run has done it, and `entry` is that run's.
    """

    task: Task
    error: str | None = None
    existing: dict[str, ExistingFile] = field(default_factory=dict)
    staged: dict[str, StagedFile] = field(default_factory=dict)
    entry: Entry = field(default_factory=Entry)
    is_skipped: bool = False
    is_one_head: bool = False

    @property
    def is_due(self) -> bool:
        return not (self.error or self.is_skipped or self.staged)

    def versions(self, ending: str) -> Versions:
        return self.existing[ending].versions if ending in self.existing else {}

    def finished_before(self, extras: Sequence[str]) -> Entry | None:
        """The result's entry, if an earlier run left all that this one would write."""
        earlier = self._current(self.task.main_ending)
        if earlier is None or not earlier.extras.keys() >= set(extras):
            return None
        endings = (ending for kind in extras for ending in earlier.extras[kind])
        return earlier if all(map(self._current, endings)) else None

    def check_early(self, extras: Sequence[str]) -> None:
        """Spare the work if a clash is plain already. The commit has the last word."""
        for ending in filter(self.existing.__contains__, [self.task.main_ending, *extras]):
            path, (modified, versions) = self.task.path(ending), self.existing[ending]
            reason = _reason_to_keep(path, versions, self.entry)
            if reason and os.lstat(path).st_mtime_ns == modified:  # or another job has been there
                raise _clash(path, reason)

    def discard(self) -> None:
        while self.staged:
            discard(self.staged.popitem()[1].partial)

    def _current(self, ending: str) -> Entry | None:
        wanted = self.entry.input, self.entry.settings
        versions = self.versions(ending).items()
        matching = {digest: old for digest, old in versions if (old.input, old.settings) == wanted}
        return entry_of(self.task.path(ending), matching)


class OutputFolder:
    """Where a plan's files go. With `overwrite`, they replace any file but an input."""

    def __init__(self, plan: Plan, overwrite: bool) -> None:
        self.path, self._plan, self._overwrite = plan.folder, plan, overwrite
        self._record = plan.records.of(plan.folder)

    @contextmanager
    def writer(self) -> Iterator[Writer]:
        """For a job's length. It leaves no partial file, nor a new folder that is empty."""
        writer, folder = Writer(), self.path
        missing = [each for each in (folder, *folder.parents) if not os.path.lexists(each)]
        self._remove_abandoned()
        with ExitStack() as stack:
            stack.callback(_remove_empty, missing)
            stack.callback(self._remove_abandoned)
            with suppress(OSError):  # each file that cannot be written there will say so
                stack.enter_context(writer.active(folder))
            yield writer

    def survey(self, tasks: Sequence[Task]) -> list[Draft]:
        """Note what lies in the place of each task's files, and what the records know of it."""
        drafts = [Draft(task, task.problem) for task in tasks]
        for draft in drafts:
            if not draft.error:
                with failing(draft):
                    self._find_existing(draft)
        files = {d.task.path(ending): file for d in drafts for ending, file in d.existing.items()}
        for path, versions in self._plan.records.versions(files).items():
            files[path].versions.update(versions)
        return drafts

    def commit(self, drafts: Sequence[Draft]) -> None:
        """Put staged files in place, or else give their draft its error."""
        stale = {draft.task.target: self._stale_faces(draft) for draft in drafts if not draft.error}
        drafts = [draft for draft in drafts if draft.staged or stale.get(draft.task.target)]
        if not drafts:
            return
        with self._record.held():
            for draft in drafts:
                if taken := [end for end in draft.staged if os.path.lexists(draft.task.path(end))]:
                    with failing(draft):
                        for ending in taken:
                            self._check_draft(draft, ending)
            self._record.add(row for draft in drafts for row in _rows(draft))
            digests: dict[str, str] = {}
            for draft in drafts:
                with failing(draft):
                    if not draft.error:
                        digests |= self._place(draft)
                        digests |= _remove_unedited(stale[draft.task.target])
            self._record.keep_only(digests)

    @contextmanager
    def report_file(self, path: str) -> Iterator[BinaryIO]:
        """Like a result, it appears whole, and replaces only an unedited one of its kind."""
        if suffix_of(path) in RESULT_SUFFIXES:
            raise InputError(f"{path}: a report cannot be named like a picture or a video")
        writer, folder = Writer(), Path(path).parent
        record, known = self._plan.records.of(folder), self._plan.records.versions([path])

        def check() -> None:
            self._check(path, known.get(path, {}) | record.versions([path]).get(path, {}), Entry())

        self._check(path, known.get(path, {}), Entry())
        remove_abandoned(folder)
        with ExitStack() as stack:
            with naming(Path(path)):
                stack.enter_context(writer.active(folder))
            with writer.stage(path) as file:
                yield file
                digest = stream_digest(file)
            stack.callback(discard, file.name)
            with record.held():
                check()
                record.add([(path, digest, Entry())])
                commit(file.name, path, check)
                record.keep_only({path: digest})

    def _find_existing(self, draft: Draft) -> None:
        task = draft.task
        written = [task.main_ending, SHEET] if SHEET in self._plan.extras else [task.main_ending]
        for ending in written + _saved_faces(task):
            with suppress(FileNotFoundError, NotADirectoryError):
                draft.existing[ending] = ExistingFile(os.lstat(task.path(ending)).st_mtime_ns, {})
                if ending in written:
                    self._check_is_replaceable(task.path(ending))

    def _check_draft(self, draft: Draft, ending: str) -> None:
        """The record may have learnt more since the survey."""
        path = draft.task.path(ending)
        versions = draft.versions(ending) | self._record.versions([path]).get(path, {})
        self._check(path, versions, draft.entry)

    def _check(self, path: str, versions: Versions, new: Entry) -> None:
        """Raise unless `path` is free, or may be replaced."""
        self._check_is_replaceable(path)
        if not self._overwrite and (reason := _reason_to_keep(path, versions, new)):
            raise _clash(path, reason)

    def _check_is_replaceable(self, path: str) -> None:
        if self._is_input(path):
            raise InputError(f"would overwrite the input {path}")
        if os.path.exists(path) and not os.path.isfile(path):
            raise InputError(f"would overwrite {path}, which is not a file")

    def _is_input(self, path: str) -> bool:
        return os.path.exists(path) and identity(os.stat(path)) in self._plan.originals

    def _place(self, draft: Draft) -> dict[str, str]:
        """The result goes last, so that it stands for the rest. Returns each path's digest."""
        for ending in sorted(draft.staged, key=draft.task.main_ending.__eq__):
            path = draft.task.path(ending)
            with naming(Path(path)):
                check = partial(self._check_draft, draft, ending)
                commit(draft.staged[ending].partial, path, check)
        return {draft.task.path(ending): file.digest for ending, file in draft.staged.items()}

    def _stale_faces(self, draft: Draft) -> dict[str, Versions]:
        """Faces of an earlier run that would be taken for this one's, if they are still these."""
        new = draft.entry

        def is_stale(old: Entry) -> bool:
            if FACES in self._plan.extras:
                return self._overwrite or old.input == new.input
            is_of_replaced = (old.input, old.suffix) == (new.input, new.suffix)
            return is_of_replaced and old.settings != new.settings

        stale = {}
        for ending in draft.existing.keys() - {new.suffix, SHEET, *new.extras.get(FACES, ())}:
            path = draft.task.path(ending)
            versions = {key: old for key, old in draft.versions(ending).items() if is_stale(old)}
            if versions and not (os.path.islink(path) or self._is_input(path)):
                stale[path] = versions
        return stale

    def _remove_abandoned(self) -> None:
        parents = {os.path.dirname(task.target) for task in self._plan.tasks if not task.problem}
        for folder in parents | {str(self.path)}:
            remove_abandoned(folder)
            with suppress(OSError), os.scandir(folder or os.curdir) as entries:
                for faces in (entry for entry in entries if entry.name.endswith(FACES)):
                    remove_abandoned(faces)


@contextmanager
def failing(draft: Draft) -> Iterator[None]:
    """An error in the block fails this draft alone, with a line that names the file."""
    try:
        with naming(Path(draft.task.source)):
            yield
    except InputError as error:
        draft.error = str(error)
        draft.discard()


def _reason_to_keep(path: str, versions: Versions, new: Entry) -> str | None:
    if not os.path.lexists(path):
        return None
    status = os.lstat(path)
    if stat.S_ISLNK(status.st_mode):
        return "which is a link"
    if not status.st_size:  # it has nothing to lose, and is how scripts reserve a name
        return None
    if not versions:
        return f"which gln did not write, or whose entry in {RECORD_NAME} is lost"
    if (old := entry_of(path, versions)) is None:
        return "which was edited or replaced since gln wrote it"
    return None if old.input == new.input else "which is the result of another input"


def _clash(path: str, reason: str) -> InputError:
    return InputError(f"would overwrite {path}, {reason}; move it, or add --overwrite")


def _rows(draft: Draft) -> Iterator[tuple[str, str, Entry]]:
    of_extra = draft.entry._replace(fields={}, extras={})
    for ending, file in draft.staged.items():
        entry = draft.entry if ending == draft.task.main_ending else of_extra
        yield draft.task.path(ending), file.digest, entry


def _saved_faces(task: Task) -> list[str]:
    try:
        return [os.path.join(FACES, name) for name in os.listdir(task.path(FACES))]
    except OSError:
        return []


def _remove_unedited(files: Mapping[str, Versions]) -> dict[str, str]:
    """Returns an empty digest for each path that is gone."""
    removed = [path for path, versions in files.items() if entry_of(path, versions)]
    for path in removed:
        discard(path)
    _remove_empty([Path(path).parent for path in removed[:1]])
    return dict.fromkeys(removed, "")


def _remove_empty(folders: Sequence[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
