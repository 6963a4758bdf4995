"""Encodes a video's enlarged frames, beside the rest of its tracks."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import av
import numpy as np

from keras_gln.errors import InputError
from keras_gln.media.video.colour import mastering_options
from keras_gln.media.video.container import opened
from keras_gln.media.video.reading import Video
from keras_gln.media.video.tracks import MATROSKA, Tracks, label

CONTAINERS = {".m4v": "mp4", ".mkv": MATROSKA, ".mov": "mov", ".mp4": "mp4"}
H264_OPTIONS = {"crf": "16", "preset": "veryfast"}
HEVC_OPTIONS = {"crf": "16", "preset": "superfast"}


def save_video(
    video: Video, frames: Iterable[np.ndarray], path: Path, scale: int, keep_metadata: bool
) -> None:
    """Write a picture for each of `video.frames()`, `scale` times as large, in its place."""
    with opened(video.path) as given:
        metadata = given.metadata if keep_metadata else {}
        # MP4 drops a phone's own keys, such as its location, unless it is told to store any key.
        options = {"movflags": "use_metadata_tags"} if any("." in key for key in metadata) else {}
        name = CONTAINERS[path.suffix.lower()]
        with closing(av.open(str(path.absolute()), "w", name, container_options=options)) as output:
            output.metadata.update(metadata)
            encoder = _add_encoder(output, video, scale)
            tracks = Tracks(video.path, given, video.packet_counts, output)
            lengths = {}

            def encode(frame: Any) -> None:
                for packet in encoder.encode(frame):
                    packet.duration = lengths.pop(packet.pts)
                    tracks.write_until((packet.dts or 0) * packet.time_base)
                    output.mux(packet)

            for levels in frames:
                frame = video.converter.to_frame(np.rot90(levels, -video.turns), encoder.pix_fmt)
                frame.time_base = video.stream.time_base
                frame.pts, length = video.times.popleft()
                lengths[frame.pts] = length
                encode(frame)
            encode(None)
            tracks.finish()


def _add_encoder(output: Any, video: Video, scale: int) -> Any:
    width, height = scale * video.first.width, scale * video.first.height
    codec, pixel_format, options = _encoding(video, is_even=width % 2 == height % 2 == 0)
    if video.converter.has_alpha and output.format.name == "mp4":
        raise InputError("this format cannot hold the video's transparency; use .mov or .mkv")
    encoder = output.add_stream(
        codec, video.rate, options, width=width, height=height, time_base=video.stream.time_base
    )
    encoder.pix_fmt, encoder.thread_type = pixel_format, "FRAME"
    if codec == "libx265" and output.format.name != MATROSKA:
        encoder.codec_context.codec_tag = "hvc1"  # Apple's players take no other
    if video.stream.sample_aspect_ratio:
        encoder.codec_context.sample_aspect_ratio = video.stream.sample_aspect_ratio
    encoder.set_display_matrix(video.display_matrix)
    video.converter.tags.apply(encoder.codec_context)
    label(encoder, video.stream)
    return encoder


def _encoding(video: Video, is_even: bool) -> tuple[str, str, dict[str, str]]:
    """The codec that most players take and that loses nothing, its pixel format and its options."""
    if video.converter.has_alpha:
        return "prores_ks", "yuva444p10le", {"profile": "4444"}
    pixel_format = "yuv420p" if is_even else "yuv444p"  # half of an odd side is not whole
    if not video.converter.is_deep:
        return "libx264", pixel_format, H264_OPTIONS
    parameters = ":".join(["log-level=none", *mastering_options(video.first)])
    return "libx265", f"{pixel_format}10le", HEVC_OPTIONS | {"x265-params": parameters}
