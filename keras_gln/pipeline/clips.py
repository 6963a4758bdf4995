"""Upscales an animation, the pages of a TIFF file or a video, from one file to another."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from keras_gln.errors import InputError
from keras_gln.media.animation import Animation, Frame
from keras_gln.media.atomic import atomic_file
from keras_gln.media.files import naming
from keras_gln.media.kinds import Kind, kind_of
from keras_gln.media.opening import check_either_way, open_picture
from keras_gln.media.source import Picture
from keras_gln.pipeline.result import Result
from keras_gln.pipeline.upscaler import Upscaler
from keras_gln.spec import MAX_RESULT_PIXELS

MAX_VIDEO_SIDE = 16_384  # H.264's


class Clip(NamedTuple):
    frames: Iterator[Picture]
    length: int
    save: Callable[[Iterable[Frame], IO[bytes], str], None]  # to a file with this suffix


def upscale_clip(
    source: Path,
    target: Path,
    upscaler: Upscaler,
    on_result: Callable[[Result], object] = lambda result: None,
    on_progress: Callable[[float], object] = lambda share: None,
    staged: Callable[[Path], AbstractContextManager[IO[bytes]]] = atomic_file,
) -> None:
    """A fault in reading is reported with the source's name, and one in writing with the target's.

    Args:
        on_result: Called with each frame's result, upright and in order.
        on_progress: Called with the share of the frames that is done.
        staged: Opens a file to write to, and puts it in the target's place if all goes well.
    """
    kind = kind_of(source)
    kind.check_target(target)
    upscale = upscaler.results if kind is Kind.PAGES else upscaler.clip

    def enlarged(clip: Clip) -> Generator[Frame, None, None]:
        with naming(source):
            for done, result in enumerate(upscale(map(upscaler.read, clip.frames)), start=1):
                on_result(result)
                on_progress(min(1, done / clip.length))
                yield result.values, result.source.info

    open_clip = _video if kind is Kind.VIDEO else _animation
    with (
        naming(source),
        open_clip(source, upscaler) as clip,
        closing(enlarged(clip)) as frames,
        naming(target),
        staged(target) as file,
    ):
        clip.save(frames, file, target.suffix.lower())


@contextmanager
def _animation(source: Path, upscaler: Upscaler) -> Iterator[Clip]:
    with source.open("rb") as file:
        animation = Animation(open_picture(file))
        for width, height in set(animation.sizes):
            check_either_way(width, height, upscaler.check_size)
        limit = MAX_RESULT_PIXELS / upscaler.scale**2
        if sum(width * height for width, height in animation.sizes) > limit:
            raise InputError(
                f"its frames are too large together; at x{upscaler.scale} "
                f"the limit is {limit / 1e6:g} megapixels in all"
            )
        yield Clip(animation.frames(), len(animation.sizes), animation.save)


@contextmanager
def _video(source: Path, upscaler: Upscaler) -> Iterator[Clip]:
    from keras_gln.media.video.reading import Video
    from keras_gln.media.video.writing import save_video

    def check_size(width: int, height: int) -> None:
        limit = MAX_VIDEO_SIDE // upscaler.scale
        if max(width, height) > limit:
            raise InputError(f"at x{upscaler.scale}, a video's limit is {limit} pixels a side")
        check_either_way(width, height, upscaler.check_size)

    video = Video(source, check_size)
    save = partial(save_video, video, scale=upscaler.scale, keep_metadata=upscaler.keep_metadata)
    with closing(video.frames()) as frames:
        yield Clip(frames, video.frame_count, save)
