"""Carries out a plan. One bad file never stops the others."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from keras_gln.errors import InputError
from keras_gln.media.animation import is_animation, upscale_animation
from keras_gln.media.files import is_video, read_picture
from keras_gln.media.source import Source
from keras_gln.media.video import upscale_video
from keras_gln.media.writing import write_picture
from keras_gln.upscaling.comparison import before_and_after, cut_out, face_windows
from keras_gln.upscaling.plan import Task, check_replaceable
from keras_gln.upscaling.result import Result

if TYPE_CHECKING:
    from keras_gln.upscaling.upscaler import Upscaler

UNWRITTEN_BYTES = 2**24

# What one task did, as counts of "faces", "faceless" photos, "heads" and "clips"; or its failure.
Outcome = Counter[str] | InputError


def carry_out(
    tasks: Sequence[Task], upscaler: "Upscaler", on_progress: Callable[[float], object]
) -> Iterator[Outcome]:
    """Do the tasks, yielding once for each. `on_progress` gets the done share of a video."""
    videos = [task for task in tasks if is_video(task.source)]
    animations: list[Task] = []
    yield from _stills([task for task in tasks if not is_video(task.source)], upscaler, animations)
    for task in animations + videos:
        try:
            if is_video(task.source):
                upscale_video(task.source, task.target, upscaler, on_progress)
            else:
                upscale_animation(task.source, task.target, upscaler)
        except InputError as error:
            yield error
        else:
            yield Counter(clips=1)


def _stills(tasks: list[Task], upscaler: "Upscaler", animations: list[Task]) -> Iterator[Outcome]:
    """Small results are written by another thread, while the network works on the next ones."""
    under_way: deque[Task] = deque()
    unreadable: deque[InputError] = deque()
    writes: deque[Future[Outcome]] = deque()

    def still(picture: Image.Image) -> Source | None:
        return None if is_animation(picture) else upscaler.read(picture)

    def sources() -> Iterator[Source]:
        for task in tasks:
            try:
                source = read_picture(task.source, still)
            except InputError as error:
                unreadable.append(error)
                continue
            if source is None:
                animations.append(task)
            else:
                under_way.append(task)
                yield source

    with ThreadPoolExecutor(1) as writer:
        for result in upscaler.results(sources()):
            writes.append(writer.submit(_write, result, under_way.popleft()))
            while writes and (
                writes[0].done() or len(writes) * result.values.nbytes > UNWRITTEN_BYTES
            ):
                yield writes.popleft().result()
            while unreadable:
                yield unreadable.popleft()
        yield from (write.result() for write in writes)
    yield from unreadable


def _write(result: Result, task: Task) -> Outcome:
    try:
        write_picture(result.values, task.target, result.source.info)
        if task.sheet:
            write_picture(before_and_after(result), task.sheet)
        if task.faces:
            _write_faces(result, task.faces)
    except InputError as error:
        return error
    if result.is_one_head:
        return Counter(heads=1)
    return Counter(faces=len(result.heads), faceless=int(not result.heads))


def _write_faces(result: Result, folder: Path) -> None:
    for number, window in enumerate(face_windows(result), start=1):
        path = folder / f"{number:03}.png"
        check_replaceable(path)
        write_picture(cut_out(result, window), path, result.source.info)
