"""Any number of pictures through a pipeline, in order and in constant memory."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Literal

from keras_gln.errors import InputError
from keras_gln.faces.face import Face
from keras_gln.media.pixels import area
from keras_gln.media.source import Picture, Source
from keras_gln.pipeline.enhance import BATCH_PIXELS
from keras_gln.pipeline.pipeline import Pipeline
from keras_gln.pipeline.scene import Progress, Restoration, no_progress
from keras_gln.threads import in_groups, in_parallel, is_worker

SMALL_PICTURE = 400_000  # pixels; several of these are worked on at once, one on each core

Errors = Literal["raise", "return"]


def restore_each(
    pipeline: Pipeline,
    pictures: Iterable[Picture],
    boxes: Sequence[Face] = (),
    on_progress: Progress = no_progress,
    errors: Errors = "raise",
) -> Iterator[Restoration | InputError]:
    """Pictures are read a little ahead, so an error waits in line until its turn comes."""
    failure: Exception | None = None

    def sources() -> Iterator[Source | InputError]:
        nonlocal failure
        try:
            for picture in pictures:
                yield _read(pipeline, picture, errors)
        except Exception as error:  # the caller's own iterator may fail too
            failure = error

    restore = partial(_restore_group, pipeline, boxes, on_progress)
    for is_small, alike in groupby(sources(), lambda item: _weight(item) <= SMALL_PICTURE):
        groups = in_groups(alike, _weight, BATCH_PIXELS)
        for outcomes in in_parallel(restore, groups, pipeline.threads if is_small else 1):
            for outcome in outcomes:
                if errors == "raise" and isinstance(outcome, InputError):
                    raise outcome
                yield outcome
    if failure:
        raise failure


def _read(pipeline: Pipeline, picture: Picture, errors: Errors) -> Source | InputError:
    try:
        return pipeline.read(picture)
    except InputError as error:
        if errors == "raise":
            raise
        return error


def _restore_group(
    pipeline: Pipeline,
    boxes: Sequence[Face],
    on_progress: Progress,
    group: Sequence[Source | InputError],
) -> list[Restoration | InputError]:
    sources = [item for item in group if isinstance(item, Source)]
    try:
        done = iter(pipeline.restore(sources, boxes, no_progress if is_worker() else on_progress))
    except InputError as error:
        if len(group) == 1:
            return [error]
        # Alone, each shows whether the error was its own.
        return [_restore_group(pipeline, boxes, on_progress, [item])[0] for item in group]
    return [next(done) if isinstance(item, Source) else item for item in group]


def _weight(item: Source | InputError) -> int:
    """An error counts as a small head, so that a long run of them is not held back."""
    return area(item.colour) if isinstance(item, Source) else 32**2
