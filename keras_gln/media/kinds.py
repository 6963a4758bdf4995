"""Tells stills, animations and video apart, and says what each can be saved as."""

import logging
from contextlib import suppress
from enum import Enum
from itertools import islice
from pathlib import Path

from PIL import Image

from keras_gln.errors import InputError
from keras_gln.extras import import_extra
from keras_gln.media.animation import ANIMATED_FORMATS, frame_numbers
from keras_gln.media.files import PICTURE_SUFFIXES, FileError, naming
from keras_gln.media.opening import (
    DAMAGED,
    READERS,
    REFUSALS,
    VIDEOS,
    NotAPictureError,
    look_up,
    open_picture,
)
from keras_gln.media.writing import FORMATS

logger = logging.getLogger(__name__)

# Content decides what is video. A file with one of these names is reported if it cannot be read.
USUAL_VIDEO_SUFFIXES = {
    *(".3g2", ".3gp", ".asf", ".avi", ".dv", ".flv", ".m2ts", ".m4v", ".mjpeg", ".mjpg", ".mkv"),
    *(".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"),
}
# In a folder, these too are read or else reported, whatever their first bytes say.
RARE_PICTURE_SUFFIXES = {
    *(".arw", ".cr2", ".dcx", ".dds", ".djvu", ".dng", ".emf", ".fits", ".kra", ".nef", ".ora"),
    *(".pam", ".pdf", ".pfm", ".psd", ".ras", ".sgi", ".svg", ".svgz", ".wmf", ".xbm", ".xpm"),
}
INPUT_SUFFIXES = PICTURE_SUFFIXES | RARE_PICTURE_SUFFIXES | USUAL_VIDEO_SUFFIXES
ICON_SUFFIXES = {".cur", ".icns", ".ico"}
STILL_RESULTS = tuple(sorted(FORMATS))
ANIMATED_RESULTS = tuple(suffix for suffix in STILL_RESULTS if FORMATS[suffix] in ANIMATED_FORMATS)
VIDEO_RESULTS = (".m4v", ".mkv", ".mov", ".mp4")
RESULT_SUFFIXES = {*STILL_RESULTS, *VIDEO_RESULTS}


class Kind(Enum):
    """
    Attributes:
        suffixes: What a result of this kind can be saved as.
    """

    STILL = "a picture", STILL_RESULTS, ".png"
    ANIMATION = "an animation", ANIMATED_RESULTS, ".png"
    PAGES = "a file of several pages", ANIMATED_RESULTS, ".tif"
    VIDEO = "a video", VIDEO_RESULTS, ".mkv"  # which holds almost any sound

    def __init__(self, noun: str, suffixes: tuple[str, ...], default: str) -> None:
        self.noun, self.suffixes, self._default = noun, suffixes, default

    def default_suffix(self, source: Path) -> str:
        own = source.suffix.lower()
        return own if self is Kind.VIDEO and own in self.suffixes else self._default

    def check_target(self, path: Path) -> None:
        if path.suffix.lower() not in self.suffixes:
            raise FileError(f"{path}: {self.noun} is saved as one of {', '.join(self.suffixes)}")


def kind_of(path: Path) -> Kind:
    """By its content, of which no pixel is decoded."""
    is_named_as_video = path.suffix.lower() in USUAL_VIDEO_SUFFIXES
    with naming(path), open(path, "rb") as file:
        if is_named_as_video and _holds_video(path):  # some begin just like a picture
            return Kind.VIDEO
        try:
            return kind_of_picture(open_picture(file))
        except NotAPictureError:
            if is_named_as_video or look_up(file, VIDEOS):
                if not _count_first_frames(path):
                    raise InputError(DAMAGED) from None
            elif not _holds_video(path):
                raise
            return Kind.VIDEO


def kind_of_picture(picture: Image.Image) -> Kind:
    """Of one that `read_picture` has opened."""
    if len(frame_numbers(picture)) < 2 and not picture.info.get("default_image"):
        return Kind.STILL
    return Kind.PAGES if picture.format == "TIFF" else Kind.ANIMATION


def is_candidate(path: Path) -> bool:
    """Whether a file that was met in a folder is taken as an input. Any other picture is named."""
    suffix = path.suffix.lower()
    if suffix in INPUT_SUFFIXES:
        return True
    if not path.is_file():
        return False
    with suppress(OSError), path.open("rb") as file:
        if look_up(file, REFUSALS | READERS):
            return True
    if suffix in ICON_SUFFIXES:
        logger.warning("%s: it is an icon, and is left out unless it is given by name", path)
        return False
    return _holds_video(path)


def _count_first_frames(path: Path) -> int:
    """Up to two. If FFmpeg is missing, or finds no video in the file, the error says so."""
    import_extra("av", "video")
    from keras_gln.media.video.container import main_stream, opened, packets

    with opened(path, headers_only=True) as container:
        return len(list(islice(packets(container, [main_stream(container)]), 2)))


def _holds_video(path: Path) -> bool:
    """FFmpeg also reads icons, raw photos and other stills, each as a video of one frame."""
    with suppress(InputError, OSError):
        return _count_first_frames(path) > 1
    return False
