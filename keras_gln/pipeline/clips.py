"""Restores an animation, the pages of a TIFF file or a video, from one file to another."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from copy import copy
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

from keras_gln.errors import InputError
from keras_gln.faces.detector import whole_frame
from keras_gln.faces.face import Face
from keras_gln.faces.tracking import Tracker
from keras_gln.media.animation import Animation, Frame
from keras_gln.media.atomic import atomic_file
from keras_gln.media.files import naming
from keras_gln.media.kinds import Kind, kind_of
from keras_gln.media.opening import check_either_way, open_picture
from keras_gln.media.source import Picture, Source
from keras_gln.pipeline.locate import may_be_one_head
from keras_gln.pipeline.pipeline import Pipeline
from keras_gln.pipeline.scene import Progress, Restoration, Scene, no_progress
from keras_gln.pipeline.steadying import steadied
from keras_gln.pipeline.streaming import SMALL_PICTURE, restore_each
from keras_gln.spec import MAX_RESULT_PIXELS
from keras_gln.threads import in_parallel, thread_limit

MAX_VIDEO_SIDE = 16_384  # H.264's


class Clip(NamedTuple):
    frames: Iterator[Picture]
    length: int
    save: Callable[[Iterable[Frame], IO[bytes], str], None]  # to a file with this suffix


def restore_frames(
    pipeline: Pipeline, frames: Iterable[Source], boxes: Sequence[Face] = ()
) -> Iterator[Restoration]:
    """The frames of one video or animation, kept steady, with each head followed through them."""
    pipeline, tracker = copy(pipeline), Tracker()
    pipeline.models = pipeline.models.for_clips()
    frames = steadied(frames)
    if (first := next(frames, None)) is None:
        return
    if pipeline.detector is None and not boxes and may_be_one_head(first.colour):
        pipeline.detector = whole_frame  # or frames would differ in whether they are one
    threads = pipeline.threads if first.colour[..., 0].size <= SMALL_PICTURE else 1
    seen = in_parallel(partial(pipeline.analyse, boxes=boxes), chain([first], frames), threads)
    tracked = ([Scene(scene.source, tracker.follow(scene.heads))] for scene in seen)
    for (restoration,) in in_parallel(pipeline.render, tracked, threads):
        yield restoration


def restore_clip(
    source: Path,
    target: Path,
    pipeline: Pipeline,
    boxes: Sequence[Face] = (),
    on_frame: Callable[[Restoration], object] = lambda frame: None,
    on_progress: Progress = no_progress,
    staged: Callable[[Path], AbstractContextManager[IO[bytes]]] = atomic_file,
) -> None:
    """An error in reading is reported with the source's name, and one in writing with the target's.

    Args:
        on_frame: Called with each frame's restoration, upright and in order.
        staged: Opens a file to write to, and puts it in the target's place if all goes well.
    """
    kind = kind_of(source)
    if kind is Kind.STILL:
        raise InputError(f"{source}: it is a still picture, so use keras_gln.upscale")
    if target.exists() and target.samefile(source):
        raise InputError(f"would overwrite the input {source}")
    kind.check_target(target)

    def restored(clip: Clip) -> Iterator[Restoration]:
        if kind is Kind.PAGES:
            return restore_each(pipeline, clip.frames, boxes)  # type: ignore[return-value]
        return restore_frames(pipeline, map(pipeline.read, clip.frames), boxes)

    def enlarged(clip: Clip) -> Generator[Frame, None, None]:
        with naming(source):
            for done, frame in enumerate(restored(clip), start=1):
                on_frame(frame)
                on_progress(min(1, done / clip.length))
                yield frame.values, frame.info

    open_clip = _video if kind is Kind.VIDEO else _animation
    with (
        thread_limit(pipeline.threads),
        naming(source),
        open_clip(source, pipeline) as clip,
        closing(enlarged(clip)) as frames,
        naming(target),
        staged(target) as file,
    ):
        clip.save(frames, file, target.suffix.lower())


@contextmanager
def _animation(source: Path, pipeline: Pipeline) -> Iterator[Clip]:
    with source.open("rb") as file:
        animation = Animation(open_picture(file))
        for width, height in set(animation.sizes):
            check_either_way(width, height, pipeline.check_size)
        limit = MAX_RESULT_PIXELS / pipeline.scale**2
        if sum(width * height for width, height in animation.sizes) > limit:
            raise InputError(
                f"its frames are too large together; at x{pipeline.scale} "
                f"the limit is {limit / 1e6:g} megapixels in all"
            )
        yield Clip(animation.frames(), len(animation.sizes), animation.save)


@contextmanager
def _video(source: Path, pipeline: Pipeline) -> Iterator[Clip]:
    from keras_gln.media.video.reading import Video
    from keras_gln.media.video.writing import save_video

    def check_size(width: int, height: int) -> None:
        limit = MAX_VIDEO_SIDE // pipeline.scale
        if max(width, height) > limit:
            raise InputError(f"at x{pipeline.scale}, a video's limit is {limit} pixels a side")
        check_either_way(width, height, pipeline.check_size)

    video = Video(source, check_size)
    save = partial(save_video, video, scale=pipeline.scale, keep_metadata=pipeline.keep_metadata)
    with closing(video.frames()) as frames:
        yield Clip(frames, video.frame_count, save)
