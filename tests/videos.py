"""Makes small videos, and reads them back, with PyAV alone."""

from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.subtitles.subtitle import SubtitleSet
from av.video.reformatter import Interpolation

EXACT = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
RGB_FORMATS = {(1, 3): "rgb24", (1, 4): "rgba", (2, 3): "rgb48le"}
MILLISECOND = Fraction(1, 1000)
SUBTITLE_HEADER = b"""[Script Info]
ScriptType: v4.00+

[V4+ Styles]
Format: Name, Fontname, Fontsize
Style: Default,Arial,16

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
"""


class Recording:
    """Each track is encoded as it is added, and all are muxed at the end."""

    def __init__(self, file):
        self.file, self.packets = file, []

    def video(
        self, pictures, codec="libx264", pix_fmt="yuv420p", options=None, times=None, **settings
    ):
        """`matrix` and `color_range` set how the pixels are stored; any other setting is a tag."""
        height, width, channels = pictures[0].shape
        rotation, matrix = settings.pop("rotation", (0,)), settings.pop("matrix", "ITU601")
        quality = {"qmin": "1", "qmax": "2"}
        if codec.startswith(("libx26", "libvpx", "libsvtav1", "libaom")):
            quality["crf"] = "2"
        if codec == "libx265":
            quality["x265-params"] = "log-level=none"
        quality |= options or {}
        tick = MILLISECOND if times else Fraction(1, 25)
        stream = self.file.add_stream(
            codec, 25, quality, width=width, height=height, time_base=tick
        )
        stream.codec_context.pix_fmt = pix_fmt
        if any(rotation):
            stream.set_display_rotation(*rotation)
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(
                np.ascontiguousarray(picture), RGB_FORMATS[picture.itemsize, channels]
            ).reformat(
                format=pix_fmt,
                dst_colorspace=matrix,
                dst_color_range=settings.get("color_range"),
                interpolation=EXACT,
            )
            frame.pts, frame.time_base = times[number] if times else number, tick
            self.packets += stream.encode(frame)
        self.packets += stream.encode()
        return stream

    def sound(self, codec="aac", seconds=0.4, rate=48_000, layout="stereo"):
        """A tone of 1 kHz."""
        stream = self.file.add_stream(codec, rate, layout=layout, bit_rate=128_000)
        tone = np.sin(2000 * np.pi * np.arange(int(seconds * rate), dtype="f") / rate) / 2
        frame = av.AudioFrame.from_ndarray(
            np.tile(tone, (stream.codec_context.channels, 1)), "fltp", layout
        )
        frame.sample_rate, frame.pts = rate, 0
        self.packets += stream.encode(frame) + stream.encode()
        return stream

    def subtitles(self, codec, lines):
        """Each line is its start and length in ms, and its text."""
        stream = self.file.add_stream(codec, time_base=MILLISECOND)
        stream.codec_context.subtitle_header = SUBTITLE_HEADER
        for start, length, text in lines:
            line = SubtitleSet.create(f"0,0,Default,,0,0,0,,{text}".encode(), 0, length, start)
            packet = stream.codec_context.encode_subtitle(line)
            packet.stream, packet.time_base = stream, MILLISECOND
            self.packets.append(packet)
        return stream


@contextmanager
def recording(name, container=None, **options):
    with av.open(str(Path(name).absolute()), "w", container, container_options=options) as file:
        yield (made := Recording(file))
        file.mux(sorted(made.packets, key=lambda packet: (packet.dts or 0) * packet.time_base))


def write_video(name, pictures, *arguments, **settings):
    with recording(name) as made:
        made.video(pictures, *arguments, **settings)


def opened(name):
    return av.open(str(Path(name).absolute()))


def frames_of(name):
    with opened(name) as file:
        return list(file.decode(video=0))


def rgb(frame, pix_fmt="rgb24"):
    """As a player shows it, by its tags."""
    return frame.to_ndarray(
        format=pix_fmt, src_color_range=frame.color_range, interpolation=EXACT, threads=1
    )
