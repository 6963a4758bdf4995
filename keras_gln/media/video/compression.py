"""How coarsely a video's frames are coded, as an H.264 quantiser. Six more is twice as coarse."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.frame import PictureType

from keras_gln.media.video.container import main_stream, opened, packets

SAMPLED_BLOCKS = 97  # a prime, so that they do not line up in columns
B_FRAME_LOSS = 2  # it is mostly copied from its neighbours, however coarse its own quantiser
WEAR, WEAR_FRAMES = 3, 12  # after a key frame, small changes go uncoded and add up
KEY_FRAMES = 5
QUANTISERS = range(12, 48, 2)
# How much coarser the rest of a clip is than that, by the PSNR of H.264 at a known quantiser.
USUAL_LAG, LAGS = 4, {"av1": 6, "vp8": 6, "vp9": 6}


def with_quantisers(
    frames: Iterable[Any], estimate: float | None
) -> Iterator[tuple[Any, float | None]]:
    """Each frame with its own, which only H.264's decoder tells, or else with the estimate."""
    reference, age = None, 0
    for frame in frames:
        quantiser, age = _mean_quantiser(frame) or estimate, 0 if frame.key_frame else age + 1
        if frame.pict_type != PictureType.B:
            reference = quantiser
        elif quantiser and reference:
            quantiser = min(quantiser, reference + B_FRAME_LOSS)
        yield frame, quantiser and quantiser + WEAR * min(1, age / WEAR_FRAMES)


def estimated_quantiser(path: Path) -> float | None:
    """For any other codec: the one at which H.264 takes as many bytes for a typical key frame."""
    with opened(path) as container:
        stream = main_stream(container)
        decoder = stream.codec_context
        if decoder.name == "h264" or not decoder.codec.lossy:
            return None
        keys = (packet for packet in packets(container, [stream]) if packet.is_keyframe)
        by_size = sorted(islice(keys, KEY_FRAMES), key=lambda packet: packet.size)
        try:
            packet = by_size[len(by_size) // 2]
            frame = (decoder.decode(packet) + decoder.decode(None))[0]
        except (av.FFmpegError, IndexError):  # it cannot be decoded alone
            return None
        size, lag = packet.size, LAGS.get(decoder.codec.canonical_name, USUAL_LAG)
    width, height = (length + length % 2 for length in (frame.width, frame.height))
    frame = frame.reformat(width, height, "yuv420p", threads=1)
    index = bisect_left(QUANTISERS[:-1], True, key=lambda each: _h264_size(frame, each) <= size)
    return QUANTISERS[index] + lag


def _mean_quantiser(frame: Any) -> float | None:
    coding = frame.side_data.get("VIDEO_ENC_PARAMS")
    if coding is None or not coding.nb_blocks:
        return None
    blocks = np.linspace(0, coding.nb_blocks - 1, SAMPLED_BLOCKS).astype(int).tolist()
    return coding.qp + float(np.mean([coding.block_params(block).delta_qp for block in blocks]))


def _h264_size(frame: Any, quantiser: int) -> int:
    encoder: Any = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, "yuv420p"
    encoder.time_base, encoder.thread_count = Fraction(1, 25), 1
    encoder.options = {"qp": str(quantiser), "i_qfactor": "1", "preset": "veryfast"}
    coded = b"".join(map(bytes, [*encoder.encode(frame), *encoder.encode(None)]))
    return len(coded) - coded.index(b"\0\0\1\x65")  # without headers, which would swamp a tiny one
