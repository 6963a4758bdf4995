"""Encodes a video's enlarged frames, beside the rest of its tracks."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import av
import numpy as np

from keras_gln.errors import InputError
from keras_gln.media.animation import Frame
from keras_gln.media.video.colour import mastering_options
from keras_gln.media.video.container import in_utf8, main_stream, opened
from keras_gln.media.video.reading import Video
from keras_gln.media.video.tracks import MATROSKA, Tracks, label
from keras_gln.threads import thread_count

CONTAINERS = {".m4v": "mp4", ".mkv": MATROSKA, ".mov": "mov", ".mp4": "mp4"}
# With B-frames, an MP4 file whose frames are unevenly spaced would state the wrong length.
# Colour is sampled between the pixels, and untagged it would be shown half a pixel to the left.
HEVC_OPTIONS = {"crf": "16", "preset": "superfast", "bf": "0", "chroma_sample_location": "center"}
# These take under half the time of "veryfast", for files that are a quarter larger. The second line
# keeps x264 from saving bits on edges and colour, which is much of what was just restored.
H264_OPTIONS = HEVC_OPTIONS | {"mbtree": "1", "rc-lookahead": "10", "coder": "cavlc"}
H264_OPTIONS |= {"crf": "13", "aq-mode": "0", "chromaoffset": "-3"}
SMALLEST_HEVC = 64  # x265 refuses some smaller or odd sizes, and crashes on others


def save_video(
    video: Video,
    frames: Iterable[Frame],
    file: IO[bytes],
    suffix: str,
    scale: int,
    keep_metadata: bool,
) -> None:
    """Write a picture for each of `video.frames()`, `scale` times as large, in its place."""
    with opened(video.path) as given:
        metadata = in_utf8(given.metadata) if keep_metadata else {}
        with _output(file, CONTAINERS[suffix], metadata) as output:
            encoder = _add_encoder(output, video, main_stream(given), scale)
            label(encoder, main_stream(given), keep_metadata)
            tracks = Tracks(video.path, given, video.packet_counts, output, keep_metadata)
            for packet in _encoded(video, frames, encoder):
                tracks.write_until((packet.dts or 0) * packet.time_base)
                output.mux(packet)
            tracks.finish()


@contextmanager
def _output(file: IO[bytes], name: str, metadata: dict[str, str]) -> Iterator[Any]:
    # MP4 drops a phone's own keys, such as its location, unless it is told to store any key.
    options = {"movflags": "use_metadata_tags"} if any("." in key for key in metadata) else {}
    output = av.open(file, "w", name, container_options=options)
    output.metadata.update(metadata)
    try:
        yield output
        output.close()
    finally:
        with suppress(av.FFmpegError, OSError):  # which would hide the first fault
            output.close()


def _encoded(video: Video, frames: Iterable[Frame], encoder: Any) -> Iterator[Any]:
    lengths: dict[int, int] = {}  # an encoder forgets them, yet the last one says when it all ends

    def packets(frame: Any) -> Iterator[Any]:
        for packet in encoder.encode(frame):
            packet.duration = lengths.pop(packet.pts)
            yield packet

    for levels, _ in frames:
        stored = np.rot90(levels, -video.turns)
        frame = video.converter.to_frame(stored, encoder.codec_context.pix_fmt)
        frame.pts, length = video.times.popleft()
        frame.time_base, lengths[frame.pts] = video.time_base, length
        yield from packets(frame)
    yield from packets(None)


def _add_encoder(output: Any, video: Video, stream: Any, scale: int) -> Any:
    width, height = scale * video.first.width, scale * video.first.height
    codec, pixel_format, options = _encoding(video, width, height)
    if video.converter.has_alpha and output.format.name == "mp4":
        raise InputError("this format cannot hold the video's transparency; use .mov or .mkv")
    encoder = output.add_stream(
        codec, video.rate, options, width=width, height=height, time_base=video.time_base
    )
    context = encoder.codec_context
    context.pix_fmt, context.thread_type = pixel_format, "FRAME"
    context.thread_count = thread_count()
    if codec == "libx265" and output.format.name != MATROSKA:
        context.codec_tag = "hvc1"  # Apple's players take no other
    if stream.sample_aspect_ratio:
        context.sample_aspect_ratio = stream.sample_aspect_ratio
    encoder.set_display_matrix(video.display_matrix)
    video.converter.tags.apply(context)
    return encoder


def _encoding(video: Video, width: int, height: int) -> tuple[str, str, dict[str, str]]:
    """The codec that most players take and that loses nothing, its pixel format and its options."""
    if video.converter.has_alpha:
        return "prores_ks", "yuva444p10le", {"profile": "4444"}
    is_even = width % 2 == height % 2 == 0
    pixel_format = "yuv420p" if is_even else "yuv444p"  # half of an odd side is not whole
    if not video.converter.is_deep:
        return "libx264", pixel_format, H264_OPTIONS
    if is_even and min(width, height) >= SMALLEST_HEVC:
        threads = f"pools={thread_count()}:frame-threads=0"  # x265 keeps a pool of its own
        mastering = mastering_options(video.first, "master-display", "max-cll")
        parameters = ":".join(["log-level=none", threads, *mastering])
        return "libx265", f"{pixel_format}10le", HEVC_OPTIONS | {"x265-params": parameters}
    parameters = ":".join(mastering_options(video.first, "mastering-display", "cll"))
    return "libx264", f"{pixel_format}10le", H264_OPTIONS | {"x264-params": parameters}
