"""A video file's streams and packets."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.stream import Disposition

from keras_gln.errors import InputError

TEXT_ART = {"ansi", "bintext", "idf", "xbin"}  # FFmpeg would draw a text file as a film
NOT_FOOTAGE = Disposition.attached_pic | Disposition.timed_thumbnails
CUT_SHORT = "it is damaged or cut short"
ENDED_EARLY = ("ended prematurely", "partial file")  # which FFmpeg tells only its log
LONGEST_GAP = 10  # seconds; a longer step in a broadcast's clock is a join, as in ffmpeg itself

_log_lock = threading.Lock()


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    # By name, FFmpeg would read "a:b.mp4" as an address. A playlist may open nothing else.
    with path.open("rb") as file:
        try:
            container = av.open(
                file, options={"protocol_whitelist": "none"}, metadata_errors="replace"
            )
        except av.FFmpegError as error:
            raise InputError("damaged, cut short, or not in a known format") from error
        with container:
            yield container


def footage(container: Any) -> list[Any]:
    """The video streams that are not cover pictures or thumbnails."""
    return [stream for stream in container.streams.video if not stream.disposition & NOT_FOOTAGE]


def main_stream(container: Any) -> Any:
    streams, name = footage(container), container.format.name
    is_one_picture = name.startswith("image2") or (name.endswith("_pipe") and name != "jpeg_pipe")
    if not streams or is_one_picture or getattr(streams[0], "name", None) in TEXT_ART:
        raise InputError("it has no video stream")
    return streams[0]


def count_packets(path: Path) -> dict[int, int]:
    """How many each stream has. It reads the whole file, so damage is found before any work."""
    with _ffmpeg_errors() as errors, opened(path) as container:
        counts = dict.fromkeys(range(len(container.streams)), 0)
        for packet in container.demux():
            if packet.is_corrupt:
                raise InputError(CUT_SHORT)
            counts[packet.stream.index] += bool(packet.size)
    if any(words in message for _, _, message in errors for words in ENDED_EARLY):
        raise InputError(CUT_SHORT)
    return counts


def packets(container: Any, streams: list[Any]) -> Iterator[Any]:
    """These streams' packets, with the clock of a broadcast or disc made to run on from 0."""
    if not container.format.flags & av.format.Flags.ts_discont.value:
        yield from (packet for packet in container.demux(streams) if packet.size)
        return
    start = Fraction(container.start_time or 0, av.time_base)
    shifts = {stream.index: -round(start / stream.time_base) for stream in streams}
    due: dict[int, int] = {}
    for packet in container.demux(streams):
        index = packet.stream.index
        if packet.dts is not None:
            step = packet.dts + shifts[index] - due.get(index, packet.dts + shifts[index])
            is_continuous = packet.stream.type != "subtitle"
            if step * packet.time_base < -0.1 or (
                is_continuous and step * packet.time_base > LONGEST_GAP
            ):
                shifts[index] -= step
            packet.dts += shifts[index]
            due[index] = packet.dts + (packet.duration or 0)
        if packet.pts is not None:
            packet.pts += shifts[index]
        if packet.size:
            yield packet


@contextmanager
def _ffmpeg_errors() -> Iterator[list[tuple[int, str, str]]]:
    """What FFmpeg logs on this thread. The host's own settings are put back afterwards."""
    with _log_lock, av.logging.Capture() as errors:
        level, skips_repeats = av.logging.get_level(), av.logging.get_skip_repeated()
        av.logging.set_level(av.logging.ERROR)
        av.logging.set_skip_repeated(False)
        try:
            yield errors
        finally:
            av.logging.set_level(level)
            av.logging.set_skip_repeated(skips_repeats)
