"""Tells stills, animations and video apart, and says what each can be saved as."""

from enum import Enum
from pathlib import Path

from PIL import Image

from keras_gln.media.animation import ANIMATED_FORMATS, frame_numbers
from keras_gln.media.files import PICTURE_SUFFIXES, FileError, naming
from keras_gln.media.opening import NotAPictureError, open_picture
from keras_gln.media.video import count_first_frames, holds_video
from keras_gln.media.writing import FORMATS

# Content decides what is video. A file with one of these names is reported if it cannot be read.
USUAL_VIDEO_SUFFIXES = {
    *(".3g2", ".3gp", ".asf", ".avi", ".dv", ".flv", ".m2ts", ".m4v", ".mjpeg", ".mjpg", ".mkv"),
    *(".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"),
}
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
        if is_named_as_video and holds_video(path):  # some begin just like a picture
            return Kind.VIDEO
        try:
            return kind_of_picture(open_picture(file))
        except NotAPictureError:
            if count_first_frames(path) if is_named_as_video else holds_video(path):
                return Kind.VIDEO
            raise


def kind_of_picture(picture: Image.Image) -> Kind:
    """Of one that `read_picture` has opened."""
    if len(frame_numbers(picture)) < 2 and not picture.info.get("default_image"):
        return Kind.STILL
    return Kind.PAGES if picture.format == "TIFF" else Kind.ANIMATION


def is_candidate(path: Path) -> bool:
    """Whether a file that was met in a folder is taken as an input."""
    suffix = path.suffix.lower()
    if suffix in PICTURE_SUFFIXES or suffix in USUAL_VIDEO_SUFFIXES:
        return True
    return path.is_file() and holds_video(path)
