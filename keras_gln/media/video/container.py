"""A video file's streams and packets."""

import logging
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.stream import Disposition

from keras_gln.errors import InputError
from keras_gln.media.opening import UNREADABLE

logger = logging.getLogger(__name__)

TEXT_ART = {"ansi", "bintext", "idf", "xbin"}  # FFmpeg would draw a text file as a film
NOT_FOOTAGE = Disposition.attached_pic | Disposition.timed_thumbnails
CUT_SHORT = "it is damaged or cut short"
ENDED_EARLY = ("ended prematurely", "partial file")  # which FFmpeg tells only its log
EARLIEST_STEP, LATEST_STEP = -0.1, 10  # seconds; ffmpeg itself takes any other step as a join
ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")

_log_lock = threading.Lock()


@contextmanager
def opened(path: Path, headers_only: bool = False) -> Iterator[Any]:
    """Unless told `headers_only`, FFmpeg decodes some frames to learn more, whatever their size."""
    options = {"protocol_whitelist": "none", "skip_frame": "all" if headers_only else "default"}
    # By name, FFmpeg would read "a:b.mp4" as an address. A playlist may open nothing else.
    with path.open("rb") as file:
        try:
            container = av.open(file, options=options, metadata_errors="replace")
        except (av.FFmpegError, OSError) as error:
            raise InputError(UNREADABLE) from error
        with container:
            yield container


def footage(container: Any) -> list[Any]:
    """The video streams that are not cover pictures or thumbnails."""
    return [stream for stream in container.streams.video if not stream.disposition & NOT_FOOTAGE]


def main_stream(container: Any) -> Any:
    streams = footage(container)
    if not streams or getattr(streams[0], "name", None) in TEXT_ART:
        raise InputError("it has no video stream")
    return streams[0]


def is_broadcast(container: Any) -> bool:
    """Broadcasts, discs and camcorders make streams that may be cut and joined anywhere."""
    return bool(container.format.flags & av.format.Flags.ts_discont.value)


def count_packets(path: Path) -> Counter[int]:
    """How many each stream has. It reads the whole file, so damage is found before any work."""
    counts: Counter[int] = Counter()
    is_damaged = False
    with _ffmpeg_errors() as errors, opened(path) as container:
        for packet in _demuxed(container, list(container.streams)):
            counts[packet.stream.index] += bool(packet.size)
            is_damaged |= packet.is_corrupt
        is_damaged |= any(words in message for *_, message in errors for words in ENDED_EARLY)
        is_damaged |= container.format.name == "asf" and container.size < _asf_size(path)
        if is_damaged and not is_broadcast(container):
            raise InputError(CUT_SHORT)
    if is_damaged:
        logger.warning("%s: it has a cut or a break, shown as a player would show it", path)
    return counts


def packets(container: Any, streams: list[Any]) -> Iterator[Any]:
    """These streams' packets, in the file's order."""
    stored = (packet for packet in _demuxed(container, streams) if packet.size)
    if is_broadcast(container):
        return _on_one_clock(stored, Fraction(container.start_time or 0, av.time_base))
    return stored


def _demuxed(container: Any, streams: list[Any]) -> Iterator[Any]:
    try:
        yield from container.demux(streams)
    except av.FFmpegError as error:
        raise InputError(CUT_SHORT) from error


def _on_one_clock(stored: Iterator[Any], start: Fraction) -> Iterator[Any]:
    """A broadcast's clock starts anywhere, and jumps where recordings are joined."""
    shifts: dict[int, int] = {}
    due: dict[int, int] = {}
    for packet in stored:
        index = packet.stream.index
        shifts.setdefault(index, -round(start / packet.time_base))
        if packet.dts is not None:
            step = packet.dts - due.get(index, packet.dts)
            due[index] = packet.dts + (packet.duration or 0)
            is_join = not EARLIEST_STEP < step * packet.time_base < LATEST_STEP
            if is_join and (step < 0 or packet.stream.type != "subtitle"):
                shifts[index] -= step
            packet.dts += shifts[index]
        if packet.pts is not None:
            packet.pts += shifts[index]
        yield packet


def _asf_size(path: Path) -> int:
    """The size that a WMV file states. FFmpeg takes an earlier end without a word."""
    with path.open("rb") as file:
        return int.from_bytes(file.read(2**16).partition(ASF_PROPERTIES)[2][24:32], "little")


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
