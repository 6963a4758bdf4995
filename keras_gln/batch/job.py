"""Runs a plan. One bad file never stops the others, and nothing here prints."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing

from keras_gln.batch.extras import FACES
from keras_gln.batch.outputs import Draft, OutputFolder
from keras_gln.batch.plan import Plan, Task
from keras_gln.batch.report import Outcome, with_model_name
from keras_gln.batch.settings import Settings
from keras_gln.batch.worker import Worker
from keras_gln.pipeline.scene import Progress, no_progress
from keras_gln.threads import in_groups, in_parallel

# A worker takes files of about this size in all, and at most so many. Each group is one commit.
GROUP_BYTES, GROUP_FILES = 2**17, 64
LONG_JOB = 2000  # files

# Has a worker stage each group, commits it, and yields the drafts in the order that they came.
Runner = Callable[
    [Worker, Iterator[list[Draft]], OutputFolder, Progress], Generator[Draft, None, None]
]


def run_here(
    worker: Worker, groups: Iterator[list[Draft]], folder: OutputFolder, on_progress: Progress
) -> Generator[Draft, None, None]:
    """Each group of small pictures gets one thread, and anything larger gets them all."""
    with closing(in_parallel(worker.begin, groups, worker.settings.threads)) as begun:
        for drafts in begun:
            folder.commit([draft for draft in drafts if not draft.is_due])
            for draft in drafts:
                if draft.is_due:
                    worker.finish(draft, on_progress)
                    folder.commit([draft])
                yield draft


def run_job(
    plan: Plan,
    settings: Settings,
    overwrite: bool = False,
    on_progress: Progress = no_progress,
    runner: Runner = run_here,
) -> Generator[Outcome, None, None]:
    """Yield what became of each task, in order. Closing the generator stops the job.

    Args:
        overwrite: Replace whatever is in a result's way, unless it is an input.
        on_progress: Called on this thread with how much is done of the tasks not yet yielded.
    """
    folder, digest = OutputFolder(plan, overwrite), settings.digest()
    groups = _grouped(plan.tasks)
    with folder.writer() as writer:
        worker = Worker(settings, digest, plan.extras, overwrite, writer)
        with closing(runner(worker, map(folder.survey, groups), folder, on_progress)) as drafts:
            for draft in drafts:
                yield _outcome(draft, settings.model)


def _grouped(tasks: Sequence[Task]) -> Iterator[list[Task]]:
    """A short job has smaller groups, so that every thread gets some."""
    share = min(1, max(1 / 4, len(tasks) / LONG_JOB))
    least = GROUP_BYTES / GROUP_FILES
    return in_groups(tasks, lambda task: max(task.size, least), share * GROUP_BYTES)


def _outcome(draft: Draft, model: str | None) -> Outcome:
    task = draft.task
    if draft.error:
        return Outcome(task.source, error=draft.error)
    fields = with_model_name(draft.entry.fields, model)
    target: str | None = task.target
    if task.only_faces:
        target = task.path(FACES) if draft.entry.extras[FACES] else None
    return Outcome(task.source, target, None, fields, draft.is_skipped, draft.is_one_head)
