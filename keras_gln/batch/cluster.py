"""Runs a job's workers on a Dask cluster that shares the files.

Only paths and digests pass through the scheduler, and only a few groups for each thread at a time.
"""

import logging
import os
import pickle
import threading
import time
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from keras_gln import __version__
from keras_gln.batch.outputs import Draft, OutputFolder
from keras_gln.batch.plan import Task
from keras_gln.batch.worker import Worker
from keras_gln.errors import InputError, ServerError, first_line
from keras_gln.extras import import_extra
from keras_gln.pipeline.scene import Progress
from keras_gln.startup import reuse_freed_memory

logger = logging.getLogger(__name__)
distributed = import_extra("distributed", "cluster")

GROUPS_FOR_A_THREAD = 3  # one at work, and the next ones waiting while results travel
PULSE_SECONDS = 1  # between counts of the threads, and between a worker's notes of progress
PROGRESS_TOPIC = "gln-progress"


def run_on_cluster(
    address: str,
    worker: Worker,
    groups: Iterator[list[Draft]],
    folder: OutputFolder,
    on_progress: Progress,
) -> Generator[Draft, None, None]:
    """Each group is committed as soon as it is back, so a long clip holds up only the report."""
    with _connected(address) as client:
        dispatcher = _Dispatcher(client, worker, worker.writer.lock_file(folder.path).absolute())
        numbered, turn = enumerate(groups), 0
        finished: dict[int, list[Draft]] = {}
        drafts_ahead = 0
        while dispatcher.fill(numbered):
            if answer := dispatcher.next_answer():
                number, drafts = answer
                folder.commit(drafts)
                finished[number] = drafts
                drafts_ahead += len(drafts)
            while turn in finished:
                drafts_ahead -= len(finished[turn])
                yield from finished.pop(turn)
                turn += 1
            on_progress(drafts_ahead + dispatcher.progress())


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise ServerError(f"{address}: no Dask scheduler answers: {first_line(error)}") from error
    with client:
        yield client


class _Dispatcher:
    """Keeps the cluster's threads supplied with groups, however many join or leave."""

    def __init__(self, client: Any, worker: Worker, lock_file: Path) -> None:
        path = worker.settings.model_path()
        settings = replace(
            worker.settings,
            model=str(path.absolute()) if path else worker.settings.model,
            threads=worker.settings.threads or 1,  # since each of Dask's threads has a group
        )
        self._client, self._token = client, worker.writer.token
        self._remote = _RemoteWorker(
            replace(worker, settings=settings), os.getcwd(), lock_file, PULSE_SECONDS
        )
        self._out: dict[int, tuple[Any, list[Draft]]] = {}
        self._shares: dict[int, float] = {}
        self._answered = SimpleQueue[int]()
        self._threads: int | None = None
        self._counted = -float("inf")
        client.subscribe_topic(PROGRESS_TOPIC, self._note_progress)

    def fill(self, groups: Iterator[tuple[int, list[Draft]]]) -> bool:
        """Submit groups while there is room, and say whether any is out."""
        room = GROUPS_FOR_A_THREAD * max(1, self._count_threads()) - len(self._out)
        for number, drafts in islice(groups, max(0, room)):
            # Packed, since the scheduler logs the last 1,000 calls that it sent to each worker.
            call = zlib.compress(pickle.dumps(partial(self._remote.do, number, drafts)))
            key = "gln", self._token, number
            future = self._client.submit(_by_value(), __version__, call, key=key, priority=-number)
            self._out[number], self._shares[number] = (future, drafts), 0
            future.add_done_callback(lambda _, number=number: self._answered.put(number))
        return bool(self._out)

    def next_answer(self) -> tuple[int, list[Draft]] | None:
        """A group's number and its staged drafts, if one comes back soon."""
        try:
            number = self._answered.get(timeout=PULSE_SECONDS)
        except Empty:
            return None
        future, drafts = self._out.pop(number)
        del self._shares[number]
        try:
            drafts, warnings = future.result()  # Dask does it again, if its worker has since died
        except distributed.KilledWorker:
            for draft in drafts:
                cause = "each worker that took it died, perhaps for lack of memory"
                draft.error = draft.error or f"{draft.task.source}: {cause}"
            return number, drafts
        except Exception as error:
            raise self._failure(error) from error
        for warning in warnings:
            logger.warning("%s", warning)
        return number, drafts

    def progress(self) -> float:
        return sum(self._shares.get(number, 0) for number in self._out)

    def _note_progress(self, event: tuple[float, dict[str, Any]]) -> None:
        _, note = event
        if note["job"] == self._token and note["group"] in self._out:
            self._shares[note["group"]] = note["done"]

    def _count_threads(self) -> int:
        if time.monotonic() > self._counted + PULSE_SECONDS:
            try:
                threads = sum(self._client.nthreads().values())
            except Exception as error:
                raise self._failure(error) from error
            if not threads and self._threads != 0:
                logger.warning("the cluster has no workers; waiting for one")
            self._threads, self._counted = threads, time.monotonic()
        return self._threads or 0

    def _failure(self, error: Exception) -> ServerError:
        cause = first_line(error) if self._client.status == "running" else "its scheduler is gone"
        return ServerError(f"the cluster failed: {cause}; a rerun skips what is done")


def _by_value() -> Callable[[str, bytes], Any]:
    """A local function travels as code, so it runs where this package is missing or differs."""

    def upscale(version: str, call: bytes) -> Any:
        import keras_gln

        if keras_gln.__version__ != version:
            raise RuntimeError(f"a worker has keras-gln {keras_gln.__version__}, not {version}")
        return pickle.loads(zlib.decompress(call))()

    return upscale


@dataclass(frozen=True)
class _RemoteWorker:
    """A `Worker`, in a process with another working directory and no terminal.

    Attributes:
        directory: The job's working directory.
        lock_file: It is there while the job lives.
    """

    worker: Worker
    directory: str
    lock_file: Path
    pulse_seconds: float

    def do(self, number: int, drafts: list[Draft]) -> tuple[list[Draft], list[str]]:
        """Returns the drafts, staged, and any warnings."""
        self._check_job()
        reuse_freed_memory()  # Dask has its workers give it back at once, at half as much CPU again
        tasks = [draft.task for draft in drafts]
        for draft, task in zip(drafts, tasks, strict=True):
            source, target = (os.path.join(self.directory, p) for p in (task.source, task.target))
            draft.task = replace(task, source=source, target=target)
        with _warnings_of_this_thread() as warnings:
            for done, draft in enumerate(self.worker.begin(drafts)):
                if draft.is_due:
                    self.worker.finish(draft, self._progress(number, done))
        for draft, task in zip(drafts, tasks, strict=True):
            if not self.lock_file.exists():  # the job was stopped, and has tidied up already
                draft.discard()
            draft.error = draft.error and _as_given(draft.error, draft.task, task)
            warnings = [_as_given(warning, draft.task, task) for warning in warnings]
            draft.task = task
        return drafts, warnings

    def _check_job(self) -> None:
        if not self.lock_file.exists():
            raise InputError(f"a worker cannot see the job's files in {self.lock_file.parent}")

    def _progress(self, group: int, done: int) -> Progress:
        """It also ends the work on a long clip, once its job is gone."""
        due = time.monotonic() + self.pulse_seconds

        def send(share: float) -> None:
            nonlocal due
            if time.monotonic() > due:
                due = time.monotonic() + self.pulse_seconds
                self._check_job()
                note = {"job": self.worker.writer.token, "group": group, "done": done + share}
                distributed.get_worker().log_event(PROGRESS_TOPIC, note)

        return send


def _as_given(message: str, absolute: Task, given: Task) -> str:
    """With the paths that a local run would show."""
    message = message.replace(absolute.source, given.source)
    return message if given.problem else message.replace(absolute.path(""), given.path(""))


class _ThreadWarnings(logging.Handler):
    """Collects what this package logs on one thread."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.messages.append(record.getMessage())


@contextmanager
def _warnings_of_this_thread() -> Iterator[list[str]]:
    handler, package = _ThreadWarnings(), logging.getLogger("keras_gln")
    package.addHandler(handler)
    try:
        yield handler.messages
    finally:
        package.removeHandler(handler)
