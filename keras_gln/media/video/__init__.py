"""Video, through FFmpeg. PyAV is an extra, so the modules here are imported only on demand."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from keras_gln.errors import InputError
from keras_gln.extras import import_extra

if TYPE_CHECKING:
    from keras_gln.media.video.reading import Video


def open_video(path: Path) -> AbstractContextManager["Video"]:
    import_extra("av", "video")
    from keras_gln.media.video.reading import reading

    return reading(path)


def holds_video(path: Path, is_expected: bool = False) -> bool:
    """Whether FFmpeg reads it as video. If that `is_expected`, an error says why it does not."""
    try:
        import_extra("av", "video")
        from keras_gln.media.video.container import main_stream, opened

        with opened(path) as container:
            main_stream(container)
    except (InputError, OSError):
        if is_expected:
            raise
        return False
    return True


def upscale_video(source: Path, target: Path, upscaler, on_progress) -> None:  # type: ignore  # noqa
    from keras_gln.upscaling.clips import upscale_clip

    upscale_clip(source, target, upscaler, on_progress=on_progress)


def is_video_by_us(path: Path) -> bool:
    return False
