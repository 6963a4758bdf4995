"""Video, through FFmpeg. PyAV is an extra, so the modules here are imported only on demand."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

from keras_gln.errors import InputError
from keras_gln.extras import import_extra


def count_first_frames(path: Path) -> int:
    """Up to two. If FFmpeg is missing, or finds no video in the file, the error says so."""
    import_extra("av", "video")
    from keras_gln.media.video.container import main_stream, opened, packets

    with opened(path, headers_only=True) as container:
        return len(list(islice(packets(container, [main_stream(container)]), 2)))


def holds_video(path: Path) -> bool:
    """FFmpeg also reads icons, raw photos and other stills, each as a video of one frame."""
    with suppress(InputError, OSError):
        return count_first_frames(path) > 1
    return False
