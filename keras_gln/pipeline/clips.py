"""The path of a clip: a video, an animation, or the pages of a TIFF file.

A clip is read once to track its faces, and again to restore them. Only the tracks are kept in
between, and frames are restored a few at a time, so memory does not grow with its length.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from copy import copy
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import IO

from keras_gln.errors import InputError
from keras_gln.faces.face import Face
from keras_gln.faces.tracks import Track
from keras_gln.media.animation import Frame
from keras_gln.media.atomic import atomic_file
from keras_gln.media.clip import Clip, ClipFrame, open_animation, open_video
from keras_gln.media.files import naming
from keras_gln.media.kinds import Kind, kind_of
from keras_gln.media.motion import without_opencv_threads
from keras_gln.media.pixels import area
from keras_gln.pipeline.background import Background
from keras_gln.pipeline.close_ups import CloseUp
from keras_gln.pipeline.enhance import BATCH_PIXELS
from keras_gln.pipeline.fuse import CroppedFrame, EnhancedFrame, enhance_frames, fuse
from keras_gln.pipeline.pipeline import Pipeline
from keras_gln.pipeline.reuse import shared_backgrounds
from keras_gln.pipeline.scene import Progress, Restoration, no_progress, part_of
from keras_gln.pipeline.stills import best_stills
from keras_gln.pipeline.track import TrackedFrame, Tracking, frame_threads, track
from keras_gln.threads import in_groups, in_parallel, one_ahead, thread_limit

GROUP_FRAMES, GROUP_BYTES = 8, 2**27  # a group of frames ends at whichever comes first
TRACKING_SHARE = 0.15  # of the time that a clip takes


def restore_frames(
    frames: Iterable[ClipFrame], tracking: Tracking, pipeline: Pipeline
) -> Generator[Restoration, None, None]:
    """Crop and enhance the tracked heads, fuse each with its neighbours, and composite them."""
    pipeline = copy(pipeline)
    pipeline.models = pipeline.models.for_clips()
    tracked = zip(frames, tracking.by_frame(), strict=False)
    groups = _cropped_groups(tracked, pipeline)
    fused = fuse(enhance_frames(group, pipeline.models.is_fast) for group in groups)
    with closing(one_ahead(_with_backgrounds(group, pipeline) for group in fused)) as ready:
        for jobs in ready:
            threads = frame_threads(jobs[0][0].scene.source)
            yield from in_parallel(lambda job: job[0].composed(pipeline, job[1]), jobs, threads)


def restore_clip(
    source: Path,
    target: Path | None,
    pipeline: Pipeline,
    boxes: Sequence[Face] = (),
    on_frame: Callable[[Restoration], object] = lambda frame: None,
    on_progress: Progress = no_progress,
    staged: Callable[[Path], AbstractContextManager[IO[bytes]]] = atomic_file,
    on_still: Callable[[CloseUp], object] | None = None,
) -> list[Track]:
    """An error in reading is reported with the source's name, and one in writing with the target's.

    Args:
        target: None leaves out the frames, for the tracks and stills alone.
        on_frame: Called with each frame's restoration, upright and in order.
        staged: Opens a file to write to, and puts it in the target's place if all goes well.
        on_still: Called with the best still of each track. None are made without it.
    """
    kind = _checked_kind(source, target)
    if pipeline.reduce and kind is not Kind.PAGES:
        raise InputError(f"{source}: reduce is for still pictures, and this is a clip")
    share = 0 if kind is Kind.PAGES else TRACKING_SHARE if target else 0.5

    @cache  # not before it is needed, so that a target that cannot be written fails at once
    def tracking() -> Tracking:
        frames = () if kind is Kind.PAGES else _read(clip, part_of(on_progress, 0, share))
        return track(frames, pipeline.detector, boxes)

    def enlarged() -> Generator[Frame, None, None]:
        with naming(source), closing(clip.frames()) as frames:
            if kind is Kind.PAGES:
                restorations = _restore_pages(frames, pipeline, boxes)
            else:
                restorations = restore_frames(frames, tracking(), pipeline)
            with closing(restorations):
                for done, frame in enumerate(restorations, start=1):
                    on_frame(frame)
                    on_progress(share + (1 - share) * min(1, done / clip.length))
                    yield frame.values, frame.info

    open_clip = open_video if kind is Kind.VIDEO else open_animation
    with (
        thread_limit(pipeline.threads),
        without_opencv_threads(),
        naming(source),
        open_clip(source, pipeline.scale, pipeline.check_size, pipeline.keep_metadata) as clip,
    ):
        if target:
            with closing(enlarged()) as frames, naming(target), staged(target) as file:
                clip.save(frames, file, target.suffix.lower())
        if on_still:
            with closing(_read(clip, part_of(on_progress, 1 if target else share, 1))) as again:
                for still in best_stills(again, tracking(), pipeline):
                    on_still(still)
        return tracking().tracks


def _checked_kind(source: Path, target: Path | None) -> Kind:
    kind = kind_of(source)
    if kind is Kind.STILL:
        raise InputError(f"{source}: it is a still picture, so use keras_gln.upscale")
    if target:
        if target.exists() and target.samefile(source):
            raise InputError(f"would overwrite the input {source}")
        kind.check_target(target)
    return kind


def _read(clip: Clip, on_progress: Progress) -> Generator[ClipFrame, None, None]:
    with closing(clip.frames()) as frames:
        for frame in frames:
            yield frame
            on_progress(min(1, (frame.number + 1) / clip.length))


def _cropped_groups(
    tracked: Iterable[tuple[ClipFrame, TrackedFrame]], pipeline: Pipeline
) -> Iterator[list[CroppedFrame]]:
    """Each lies within one shot."""

    def weigh(frame: CroppedFrame) -> float:
        heads = sum(
            crop.pixels.nbytes * crop.model.engine.spec.scale**2 for crop in frame.crops.values()
        )
        return max(frame.scene.source.colour.nbytes + 2 * heads, GROUP_BYTES / GROUP_FRAMES)

    for _, shot in groupby(tracked, lambda each: each[1].shot):
        cropped = (CroppedFrame.of(frame.source, seen.heads, pipeline) for frame, seen in shot)
        yield from in_groups(cropped, weigh, GROUP_BYTES)


def _with_backgrounds(
    group: Sequence[EnhancedFrame], pipeline: Pipeline
) -> list[tuple[EnhancedFrame, Background]]:
    first, sources = group[0].scene, [frame.scene.source for frame in group]
    is_hidden = any(head.crop.hides_background for head in group[0].heads.values())
    engine = None if is_hidden else pipeline.models.for_background(first, pipeline.scale)
    backgrounds = shared_backgrounds(sources, pipeline.scale, engine, pipeline.models.is_fast)
    return list(zip(group, backgrounds, strict=True))


def _restore_pages(
    pages: Iterable[ClipFrame], pipeline: Pipeline, boxes: Sequence[Face]
) -> Generator[Restoration, None, None]:
    """They are unrelated pictures, and small ones share a batch."""
    sources = (page.source for page in pages)
    for group in in_groups(sources, lambda source: area(source.colour), BATCH_PIXELS):
        yield from pipeline.restore(group, boxes)
