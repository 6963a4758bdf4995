"""The frames of an animation, or the pages of a TIFF file, in and out."""

from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

import numpy as np
from PIL import Image

from keras_gln.errors import InputError
from keras_gln.media.metadata import colour_info, portable
from keras_gln.media.opening import decoding
from keras_gln.media.pictures import split_alpha, to_picture
from keras_gln.media.png import save_apng
from keras_gln.media.tiff import save_tiff
from keras_gln.media.writing import FORMATS, QUALITY, check_fits, for_pillow

Frame = tuple[np.ndarray, Mapping[str, Any]]  # levels, and their `info`

# The further pictures in a JPEG or HEIC file are previews, depth maps or other takes.
ANIMATED_FORMATS = {"AVIF", "GIF", "PNG", "TIFF", "WEBP"}
PAGE_MILLISECONDS = 1000
FOR_EVER = 0  # a loop count; Pillow neither reads nor writes any other in AVIF


def frame_numbers(picture: Any) -> range | list[int]:
    """The frames that a viewer shows."""
    if picture.format == "TIFF":
        return picture.pages
    if picture.format not in ANIMATED_FORMATS:
        return [picture.tell()]
    # An APNG may begin with a stand-in, for viewers that cannot animate.
    with decoding():
        return range(picture.info.get("default_image", 0), picture.n_frames)


class Animation:
    """
    Attributes:
        sizes: Each frame's width and height, from the headers.
        is_pages: The frames are unrelated pictures.
    """

    def __init__(self, picture: Any) -> None:
        self._picture, self._numbers = picture, frame_numbers(picture)
        self._durations: list[float] = []
        self._loop = FOR_EVER if picture.format == "AVIF" else picture.info.get("loop")
        if self._loop == 1 and picture.format != "GIF":
            self._loop = None  # a GIF plays once by having no count, and others by a count of 1
        self._plays = 1 if self._loop is None else self._loop
        self.is_pages = picture.format == "TIFF"
        self.sizes = [
            self._at(number).size if self.is_pages else picture.size for number in self._numbers
        ]

    def frames(self) -> Iterator[Image.Image]:
        """Each is good only until the next one is asked for. They may be read again."""
        self._durations.clear()
        self._at(self._numbers[0] if self.is_pages else 0)
        colours, mode = colour_info(self._picture), self._picture.mode
        # A later frame may bring colours of its own.
        if self._picture.format == "GIF" or mode == "P":
            mode = "RGBA" if self._picture.has_transparency_data else "RGB"
        if self._picture.info.get("default_image"):  # or it would show through the first frame
            self._picture.paste(0, (0, 0, *self._picture.size))
        for number, size in zip(self._numbers, self.sizes, strict=True):
            frame = self._at(number)
            if self.is_pages:
                self._durations.append(PAGE_MILLISECONDS)
                yield frame
                continue
            if frame.size != size:
                raise InputError("a frame lies outside the picture")
            with decoding():
                frame = frame.convert(mode)
            frame.info.update(colours.items())
            self._durations.append(frame.info.get("duration", 0))
            yield frame

    def save(self, frames: Iterable[Frame], file: IO[bytes], suffix: str) -> None:
        """Write a picture for each of `frames()`, with its timing. PNG and TIFF are streamed."""
        name = FORMATS[suffix]
        if name == "TIFF":
            save_tiff(((each, portable(info, each.shape[-1] < 3)) for each, info in frames), file)
        elif len(set(self.sizes)) > 1:
            raise InputError("only a TIFF file can hold pages of different sizes")
        elif name == "PNG":
            frames = _alike(list(frames)) if self.is_pages else frames
            save_apng(frames, file, self._durations, len(self.sizes), self._plays)
        else:
            self._save_by_pillow(frames, file, name)

    def _save_by_pillow(self, frames: Iterable[Frame], file: IO[bytes], name: str) -> None:
        pictures = []
        for levels, info in frames:
            check_fits(name, levels.shape[1], levels.shape[0])
            picture, options = for_pillow(to_picture(levels), name, info)
            pictures.append(picture)
        options |= {"duration": _delays(self._durations, name), "quality": QUALITY}
        if name == "GIF":
            options["disposal"] = 2  # or each frame would show through the next one's transparency
        if name != "GIF" or self._loop is not None:
            options["loop"] = self._plays
        pictures[0].save(file, name, save_all=True, append_images=pictures[1:], **options)

    def _at(self, number: int) -> Image.Image:
        with decoding():
            self._picture.seek(number)
        return self._picture


def _delays(durations: list[float], name: str) -> list[int]:
    """In the format's whole steps. Each frame's end is rounded, so that no error builds up."""
    step, longest = (10, 0xFFFF) if name == "GIF" else (1, 0xFFFFFF)
    ends = np.rint(np.cumsum(durations) / step).astype(int)
    return (step * np.diff(ends, prepend=0).clip(max=longest)).tolist()


def _alike(pages: list[Frame]) -> Iterator[Frame]:
    """Each with as many channels and bits as the fullest has."""
    dtype = np.result_type(*{levels.dtype for levels, _ in pages})
    colours = max(split_alpha(levels)[0].shape[-1] for levels, _ in pages)
    has_alpha = any(split_alpha(levels)[1].size for levels, _ in pages)
    for levels, info in pages:
        peak = np.iinfo(dtype).max
        colour, alpha = split_alpha(levels.astype(dtype) * (peak // np.iinfo(levels.dtype).max))
        page = np.full((*levels.shape[:2], colours + has_alpha), peak, dtype)
        page[..., :colours] = colour
        page[..., colours : colours + alpha.shape[-1]] = alpha
        yield page, info
