"""A video's frames as upright RGB levels, each whole and at its right time."""

import logging
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from fractions import Fraction
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

import av
import av.filter
import numpy as np

from keras_gln.errors import InputError
from keras_gln.media.opening import DAMAGED, CheckSize
from keras_gln.media.video.colour import Converter, has_centred_chroma, may_have_alpha
from keras_gln.media.video.compression import estimated_quantiser, with_quantisers
from keras_gln.media.video.container import (
    footage,
    is_broadcast,
    main_stream,
    opened,
    packets,
    survey,
)
from keras_gln.threads import thread_count

logger = logging.getLogger(__name__)

DECODING_ORDER_ONLY = {"asf", "avi"}  # containers that do not say when a frame is shown
PARITIES = {2: "tff", 3: "bff", 4: "tff", 5: "bff"}  # by FFmpeg's number for a field order
USUAL_RATE = Fraction(25)


class Video:
    """
    Attributes:
        first: The first frame, whose size and colours hold for the whole result.
        turns: The quarter turns, anticlockwise, that stand a stored frame upright.
        pixel_aspect: An upright frame's pixels are shown this many times as wide as high.
        times: The start and length of each frame that has been read but not yet written.
    """

    def __init__(self, path: Path, check_size: CheckSize) -> None:
        with opened(path, headers_only=True) as container:
            decoder = _only_stream(container).codec_context
            check_size(decoder.width, decoder.height)
        with opened(path) as container:
            stream = main_stream(container)
            decoder = stream.codec_context
            check_size(decoder.width, decoder.height)  # which some formats state only in a frame
            self.rate, self.time_base = stream.guessed_rate or USUAL_RATE, stream.time_base
            self.path, self._parity = path, _stated_parity(decoder)
            self.packet_counts, self._is_broken = survey(path)
            aspect = float(stream.sample_aspect_ratio or 1)
            self.frame_count = self.packet_counts[stream.index]
        with closing(self._decoded()) as frames:
            self.first: Any = next(frames, None)
            if self.first is None:
                raise InputError("none of its frames can be decoded")
            check_size(self.first.width, self.first.height)
            # Screen recorders store an alpha channel that they never use.
            has_alpha = may_have_alpha(self.first) and any(
                frame.to_ndarray(format="rgba")[..., 3].min() < 254
                for frame in chain([self.first], frames)
            )
        with closing(self._decoded()) as frames:
            self._is_centred = has_centred_chroma(islice(frames, 0, 25, 8))
        self._quantiser = estimated_quantiser(path)
        self.converter = Converter(self.first, has_alpha)
        matrix = self.first.side_data.get("DISPLAYMATRIX")
        self.display_matrix = None if matrix is None else np.frombuffer(matrix, np.int32).tolist()
        self.turns = _turns(self.display_matrix) if self.display_matrix else 0
        self.pixel_aspect = 1 / aspect if self.turns % 2 else aspect
        self.times: deque[tuple[int, int]] = deque()
        self._has_warned = False

    def frames(self) -> Generator[tuple[np.ndarray, float, float | None], None, None]:
        """Each one's upright levels, seconds from the first, and quantiser. They may be reread."""
        notes: deque[tuple[float, float | None]] = deque()  # which deinterlacing would lose

        def noted(frames: Iterable[Any]) -> Iterator[Any]:
            for frame, quantiser in with_quantisers(frames, self._quantiser):
                seconds = (frame.pts - (self.first.pts or 0)) * self.time_base
                notes.append((float(seconds), quantiser))
                yield frame

        self.times.clear()
        for (is_interlaced, *_), run in groupby(noted(self._timed(self._decoded())), _layout):
            for frame in self._mended(run, "auto" if is_interlaced else self._parity):
                yield np.rot90(self.converter.to_levels(frame), self.turns), *notes.popleft()
        if self._is_broken and not self._has_warned:
            self._has_warned = True
            logger.warning("%s: %s, and is shown as a player would show it", self.path, DAMAGED)

    def _mended(self, frames: Iterator[Any], parity: str | None) -> Iterator[Any]:
        if parity:
            frames = _filtered(frames, "bwdif", mode="send_frame", parity=parity)
        if self._is_centred:
            frames = _filtered(frames, "setparams", chroma_location="center")
        return frames

    def _decoded(self) -> Generator[Any, None, None]:
        with opened(self.path) as container:
            stream = main_stream(container)
            decoder = _decoder(stream)
            decoder.thread_count = thread_count()
            if decoder.name == "h264":
                decoder.options = {"export_side_data": "venc_params"}
            is_unordered = container.format.name in DECODING_ORDER_ONLY
            waiting: deque[int] = deque()
            for packet in chain(packets(container, [stream]), [None]):
                if packet is not None and is_unordered:
                    waiting.append(packet.dts)
                    if len(waiting) > decoder.reorder_depth + 1:  # a packet gave no frame
                        waiting.popleft()
                try:
                    frames = decoder.decode(packet)
                except av.FFmpegError as error:
                    if not is_broadcast(container):
                        raise InputError(DAMAGED) from error
                    self._is_broken, frames = True, []
                for frame in frames:
                    self._is_broken |= frame.is_corrupt
                    if is_unordered:
                        frame.pts = waiting.popleft() if waiting else None
                    frame.time_base = stream.time_base
                    yield frame

    def _timed(self, frames: Iterable[Any]) -> Iterator[Any]:
        """Note the frames' times. One without a time of its own follows on from the last."""
        usual = max(1, round(1 / (self.rate * self.time_base)))
        last, length = None, 0
        for frame in frames:
            if last is None:
                frame.pts = frame.pts or 0
            else:
                frame.pts = last + length if frame.pts is None else max(frame.pts, last + 1)
            last, length = frame.pts, frame.duration or usual
            self.times.append((last, length))
            yield frame


def _only_stream(container: Any) -> Any:
    stream = main_stream(container)
    if (count := len(footage(container))) > 1:
        raise InputError(f"it has {count} video streams; save each as a file of its own")
    if stream.codec_context is None:
        raise InputError("its video is in a format that cannot be decoded")
    return stream


def _decoder(stream: Any) -> Any:
    """FFmpeg's own decoders for WebM skip its transparency."""
    tags = {key.lower(): value for key, value in stream.metadata.items()}
    if tags.get("alpha_mode") == "1" and stream.name in ("vp8", "vp9"):
        return av.CodecContext.create("libvpx" if stream.name == "vp8" else "libvpx-vp9", "r")
    return stream.codec_context


def _stated_parity(decoder: Any) -> str | None:
    """The codecs that tapes are captured in leave interlacing for the container to state."""
    return PARITIES.get(decoder.field_order) if decoder.codec.intra_only else None


def _turns(matrix: list[int]) -> int:
    """From where the stored axes point on the screen. A mirror image is no less upright."""
    right_goes_down, down_goes_down = matrix[1], matrix[4]
    if abs(right_goes_down) > abs(down_goes_down):
        return -1 if right_goes_down > 0 else 1
    return 0 if down_goes_down >= 0 else 2


def _layout(frame: Any) -> tuple[object, ...]:
    """A broadcast may change any of these as it goes."""
    return frame.interlaced_frame, frame.width, frame.height, frame.format.name


def _filtered(frames: Iterator[Any], name: str, **options: str) -> Iterator[Any]:
    first, graph = next(frames), av.filter.Graph()
    source = graph.add(
        "buffer",
        video_size=f"{first.width}x{first.height}",
        pix_fmt=first.format.name,
        time_base=str(first.time_base),
        colorspace=str(first.colorspace),
        range=str(first.color_range),
    )
    graph.link_nodes(source, graph.add(name, **options), graph.add("buffersink")).configure()
    for frame in chain([first], frames, [None]):
        graph.push(frame)
        with suppress(BlockingIOError, EOFError):
            while True:
                yield graph.pull()
