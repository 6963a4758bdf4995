"""Upscales an animation, the pages of a TIFF file or a video, from one file to another."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from keras_gln.errors import InputError
from keras_gln.media.animation import Animation
from keras_gln.media.files import naming, whole_file
from keras_gln.media.kinds import Kind, kind_of
from keras_gln.media.opening import open_picture
from keras_gln.media.video import open_video
from keras_gln.spec import MAX_RESULT_PIXELS
from keras_gln.upscaling.result import Result

if TYPE_CHECKING:
    from keras_gln.upscaling.upscaler import Upscaler

# A clip's results, which are made as they are asked for; their number; and what saves them.
Job = tuple[Iterator[Result], int, Callable[[Iterable[Result], Path], None]]

MAX_VIDEO_SIDE = 16_384  # H.264's


def upscale_clip(
    source: Path,
    target: Path,
    upscaler: "Upscaler",
    on_result: Callable[[Result], object] = lambda result: None,
    on_progress: Callable[[float], object] = lambda share: None,
    staged: Callable[[Path], AbstractContextManager[Path]] = whole_file,
) -> None:
    """A fault in reading is reported with the source's name, and one in writing with the target's.

    Args:
        on_result: Called with each frame's result, upright and in order.
        on_progress: Called with the share of the frames that is done.
        staged: Gives the path to write to, and puts it in the target's place if all goes well.
    """
    kind = kind_of(source)
    kind.check_target(target)

    def reported(results: Iterator[Result], count: int) -> Iterator[Result]:
        with naming(source):
            for done, result in enumerate(results, start=1):
                on_result(result)
                on_progress(min(1, done / count))
                yield result

    job = _video if kind is Kind.VIDEO else _animation
    with (
        naming(source),
        job(source, upscaler) as (results, count, save),
        naming(target),
        staged(target) as partial,
    ):
        save(reported(results, count), partial)


@contextmanager
def _animation(source: Path, upscaler: "Upscaler") -> Iterator[Job]:
    with source.open("rb") as file:
        animation = Animation(open_picture(file))
        for size in set(animation.sizes):
            upscaler.check_size(*size)
        limit = MAX_RESULT_PIXELS / upscaler.scale**2
        if sum(width * height for width, height in animation.sizes) > limit:
            raise InputError(
                f"its frames are too large together; at x{upscaler.scale} "
                f"the limit is {limit / 1e6:g} megapixels in all"
            )

        def save(results: Iterable[Result], path: Path) -> None:
            animation.save(((result.values, result.source.info) for result in results), path)

        upscale = upscaler.results if animation.is_pages else upscaler.clip
        yield upscale(map(upscaler.read, animation.frames())), len(animation.sizes), save


@contextmanager
def _video(source: Path, upscaler: "Upscaler") -> Iterator[Job]:
    with open_video(source) as video:
        from keras_gln.media.video.writing import save_video

        if upscaler.scale * max(video.size) > MAX_VIDEO_SIDE:
            limit = MAX_VIDEO_SIDE // upscaler.scale
            raise InputError(f"at x{upscaler.scale}, a video's limit is {limit} pixels a side")
        video.inspect()

        def save(results: Iterable[Result], path: Path) -> None:
            frames = (result.values for result in results)
            save_video(video, frames, path, upscaler.scale, upscaler.keep_metadata)

        yield upscaler.clip(map(upscaler.read, video.frames())), video.frame_count, save
