"""Carries out a plan. One bad file never stops the others, and nothing here prints."""

import os
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path

from PIL import Image

from keras_gln.batch.naming import Task
from keras_gln.batch.outcome import Outcome
from keras_gln.batch.outputs import Outputs
from keras_gln.batch.placing import Placer, clear_partial_files
from keras_gln.batch.plan import Plan
from keras_gln.batch.seal import FaceRecord, Origin, file_digest, suffix_of, text_digest
from keras_gln.batch.settings import Settings
from keras_gln.errors import InputError
from keras_gln.media.files import naming, read_picture
from keras_gln.media.kinds import Kind, kind_of, kind_of_picture
from keras_gln.media.source import Source
from keras_gln.media.writing import FORMATS, check_fits
from keras_gln.pipeline.scene import Progress, Restoration, no_progress
from keras_gln.pipeline.streaming import SMALL_PICTURE
from keras_gln.threads import in_groups, in_parallel

# A worker takes files of about this size in all, and at most 16 of them.
GROUP_BYTES = 2**15


def carry_out(
    plan: Plan, settings: Settings, overwrite: bool = False, on_progress: Progress = no_progress
) -> Generator[Outcome, None, None]:
    """Yield what became of each task, in order. Closing the generator stops the job.

    Args:
        overwrite: Replace whatever is in a result's way, unless it is an input.
        on_progress: Called on this thread with the share of a large photo or a clip that is done.
    """
    job = _Job(plan, settings, Placer(plan.originals, overwrite), on_progress)
    for folder in {os.path.dirname(task.target) for task in plan.tasks if not task.problem}:
        clear_partial_files(folder)
    groups = in_groups(plan.tasks, lambda task: max(task.size, GROUP_BYTES / 16), GROUP_BYTES)
    with closing(in_parallel(job.do_together, groups)) as done:
        for steps in done:
            yield from (step if isinstance(step, Outcome) else job.do_alone(step) for step in steps)


class _Job:
    def __init__(
        self, plan: Plan, settings: Settings, placer: Placer, on_progress: Progress
    ) -> None:
        self._plan, self._settings, self._placer = plan, settings, placer
        self._on_progress = on_progress
        self._digest = settings.digester()
        self._shared = settings.upscaler()
        self._way = lru_cache(maxsize=64)(_way_between)

    def do_together(self, tasks: Sequence[Task]) -> list[Outcome | Outputs]:
        """Small stills, from file to file on one core. What needs more care is handed back."""
        steps = [self._begin(task) for task in tasks]
        due = {number: step for number, step in enumerate(steps) if isinstance(step, Outputs)}
        sources = {n: source for n, step in due.items() if (source := self._small(step.task))}
        with suppress(InputError), naming(Path()):  # alone, it will show which file is at fault
            results = self._shared.restore(list(sources.values()))
            for number, result in zip(sources, results, strict=True):
                steps[number] = self._write(result, due[number])
        return steps

    def do_alone(self, outputs: Outputs) -> Outcome:
        """With every core, and with progress."""
        source, target = Path(outputs.task.source), Path(outputs.task.target)
        try:
            with naming(source):
                upscaler, boxes = self._shared, self._settings.boxes.get(outputs.task.source, ())
                kind = kind_of(source)
                kind.check_target(target)
                if kind is not Kind.STILL:
                    return self._clip(kind, outputs)
                picture = upscaler.read(source)
                height, width = (upscaler.scale * side for side in picture.colour.shape[:2])
                with naming(target):
                    check_fits(FORMATS[target.suffix.lower()], width, height)  # before the work
                (result,) = upscaler.restore([picture], boxes, self._on_progress)
                return self._write(result, outputs)
        except InputError as error:
            return Outcome(outputs.task.source, error=str(error))

    def _begin(self, task: Task) -> Outcome | Outputs:
        """Settle a task at once if it is done, or cannot be."""
        if task.problem:
            return Outcome(task.source, error=task.problem)
        try:
            with naming(Path(task.source)):
                outputs = Outputs(task, self._origin(task), self._plan, self._placer)
                if seal := outputs.finished_before():
                    faces = _with_model(seal.faces, self._settings.model)
                    return Outcome(task.source, task.target, faces=faces, is_skipped=True)
                outputs.check()
                return outputs
        except InputError as error:
            return Outcome(task.source, error=str(error))

    def _origin(self, task: Task) -> Origin:
        """Taken before the input is read, so that a change in between shows on the next run."""
        folder, name = os.path.split(task.source)
        place = text_digest(f"{self._way(os.path.dirname(task.target), folder)}/{name}")
        return Origin(place, file_digest(task.source), self._digest(task.source))

    def _small(self, task: Task) -> Source | None:
        def decode(picture: Image.Image) -> Source | None:
            is_small = picture.width * picture.height <= SMALL_PICTURE
            is_wanted = is_small and kind_of_picture(picture) is Kind.STILL
            return self._shared.read(picture) if is_wanted else None

        is_for_picture = suffix_of(task.target) in Kind.STILL.suffixes
        if is_for_picture and task.source not in self._settings.boxes:
            with suppress(InputError):
                return read_picture(Path(task.source), decode)
        return None

    def _write(self, result: Restoration, outputs: Outputs) -> Outcome:
        outcome = Outcome.of(outputs.task, result)
        outputs.write(result, self._for_seal(outcome.faces))
        return outcome

    def _clip(self, kind: Kind, outputs: Outputs) -> Outcome:
        """Its faces are those of the first frame that has most."""
        from keras_gln.pipeline.clips import restore_clip

        if self._plan.sheets or self._plan.faces:
            raise InputError(f"a sheet or saved faces need a still picture, and it is {kind.noun}")
        task = outputs.task
        faces: list[FaceRecord] = []
        fullest = Outcome(task.source, task.target)

        def note(result: Restoration) -> None:
            nonlocal fullest
            if len(result.faces) > len(fullest.faces):
                fullest = Outcome.of(task, result)
                faces[:] = self._for_seal(fullest.faces)

        source, target = Path(task.source), Path(task.target)
        staged = outputs.staged(task.target, faces)
        boxes = self._settings.boxes.get(task.source, ())
        restore_clip(source, target, self._shared, boxes, note, self._on_progress, lambda _: staged)
        return fullest

    def _for_seal(self, faces: list[FaceRecord]) -> list[FaceRecord]:
        """A model's path would tell whoever gets the result the user's folders."""
        return _with_model(faces, self._settings.model and "named")


def _with_model(faces: list[FaceRecord], model: str | None) -> list[FaceRecord]:
    return [face | {"model": face["model"] and model} for face in faces] if model else faces


def _way_between(start: str, end: str) -> str:
    start, end = os.path.realpath(start), os.path.realpath(end)
    try:
        return os.path.relpath(end, start)
    except ValueError:  # they are on different drives
        return end
