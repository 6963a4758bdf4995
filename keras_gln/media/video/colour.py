"""Between a video's stored pixels and RGB levels."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter

from keras_gln.errors import InputError
from keras_gln.media.profiles import HLG, PQ

# Matrices, primaries and transfer curves, by their numbers in ITU-T H.273.
BT709, PAL, NTSC, BT2020, SRGB = 1, 5, 6, 9, 13
CONSTANT_LUMINANCE = 10  # a matrix that players take for BT2020
CONVERTIBLE = (BT709, 4, PAL, NTSC, 7, BT2020)  # the matrices that FFmpeg can undo
UNTAGGED = (0, 2, 3)  # as a matrix, 0 is RGB, which cannot be true of YUV
# Without these flags, FFmpeg's quick paths darken a picture by a level or two.
DECODING = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
ENCODING = Interpolation.BILINEAR | Interpolation.ACCURATE_RND


@dataclass(frozen=True)
class ColourTags:
    """What colours a frame's numbers stand for, by the names that frames and encoders use."""

    colorspace: int
    color_primaries: int
    color_trc: int
    color_range: int = ColorRange.MPEG  # some players ignore a tag that says otherwise

    @classmethod
    def of(cls, frame: Any) -> "ColourTags":
        """Its own, or else what a player assumes from its size, which is about to change."""
        is_rgb = frame.format.is_rgb or frame.format.has_palette
        if is_rgb or frame.width >= 1280 or frame.height > 576:
            assumed = BT709
        else:
            assumed = PAL if frame.height in (288, 576) else NTSC
        matrix = assumed if is_rgb else _tagged(frame.colorspace, assumed)
        matrix = BT2020 if matrix == CONSTANT_LUMINANCE else matrix
        if matrix not in CONVERTIBLE:
            raise InputError(
                "its colours are stored as YCgCo, ICtCp or the like; convert it to YUV"
            )
        return cls(
            matrix,
            _tagged(frame.color_primaries, matrix if matrix in (BT709, BT2020) else assumed),
            _tagged(frame.color_trc, SRGB if is_rgb else BT709 if assumed == BT709 else NTSC),
        )

    def apply(self, target: Any) -> None:
        for name, value in vars(self).items():
            setattr(target, name, value)


class Converter:
    """Turns a clip's frames into levels like its first one's, and enlarged levels back."""

    def __init__(self, first: Any, has_alpha: bool) -> None:
        self.tags, self.has_alpha = ColourTags.of(first), has_alpha
        self.is_deep = first.format.components[0].bits > 8 or first.color_trc in (PQ, HLG)
        self._size = first.width, first.height
        self._rgb = [["rgb24", "rgba"], ["rgb48le", "rgba64le"]][self.is_deep][has_alpha]
        self._decoder, self._encoder = VideoReformatter(), VideoReformatter()

    def to_levels(self, frame: Any) -> np.ndarray:
        if not frame.format.is_rgb and frame.colorspace not in CONVERTIBLE:
            frame.colorspace = self.tags.colorspace
        return self._decoder.reformat(
            frame,
            *self._size,
            self._rgb,
            interpolation=DECODING,
            src_color_range=frame.color_range,
            threads=1,
        ).to_ndarray()

    def to_frame(self, levels: np.ndarray, pixel_format: str) -> Any:
        frame = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(levels), self._rgb)
        self.tags.apply(frame)
        return self._encoder.reformat(
            frame,
            format=pixel_format,
            interpolation=ENCODING,
            src_color_range=ColorRange.JPEG,
            dst_color_range=self.tags.color_range,
            threads=1,
        )


def may_have_alpha(frame: Any) -> bool:
    return frame.format.has_palette or any(each.is_alpha for each in frame.format.components)


def has_centred_chroma(frames: Iterable[Any]) -> bool:
    """Whether halved colour lies between two pixels, by how its edges line up with luma's.

    Most codecs say that it lies on the left one, but a file that was converted or resized seldom
    has it there. Taken at its word, it would be two pixels out at x4.
    """
    fits = np.zeros(2)  # a quarter of a pixel to the left of the one place, and right of the other
    for frame in frames:
        if frame.format.chroma_width(2) == 1 and frame.width > 4:
            y, u, v = (
                np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]
                for plane in frame.reformat(format="yuv420p", threads=1).planes
            )
            rows, columns = len(y) // 2, y.shape[1] // 2
            chroma = np.hypot(*np.diff(np.array([u, v], np.float32)[:, :rows, 1:columns]))
            luma = np.add(y[: 2 * rows : 2], y[1::2], dtype=np.float32)
            shifted = luma[:, :-1] + 3 * luma[:, 1:]  # a quarter to the left of pixels 1, 2, ...
            edges = (np.abs(np.diff(shifted[:, n::2][:, : columns - 1])) for n in (1, 2))
            fits += [(chroma * each).sum() for each in edges]
    return bool(fits[1] > 1.01 * fits[0])


def mastering_options(frame: Any, display_option: str, light_option: str) -> list[str]:
    """An HDR frame's mastering display and light levels, as x264 and x265 take them."""
    options = []
    if (display := frame.side_data.get("MASTERING_DISPLAY_METADATA")) is not None:
        *ratios, has_primaries, has_luminance = struct.unpack_from("22i", display)
        if has_primaries and has_luminance:
            values = np.divide(ratios[::2], ratios[1::2])
            red, green, blue, white = np.rint(50_000 * values[:8]).astype(int).reshape(4, 2)
            least, most = np.rint(10_000 * values[8:]).astype(int)
            points = {"G": green, "B": blue, "R": red, "WP": white, "L": (most, least)}
            text = "".join(f"{name}({x},{y})" for name, (x, y) in points.items())
            options.append(f"{display_option}={text}")
    if (light := frame.side_data.get("CONTENT_LIGHT_LEVEL")) is not None:
        options.append("{}={},{}".format(light_option, *struct.unpack_from("2I", light)))
    return options


def _tagged(tag: int, otherwise: int) -> int:
    return otherwise if tag in UNTAGGED else tag
