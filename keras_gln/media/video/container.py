"""A video file's streams and packets, and whether it is whole."""

import re
import struct
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.stream import Disposition

from keras_gln.errors import InputError
from keras_gln.media.opening import DAMAGED, UNKNOWN, VIDEOS, look_up

TEXT_ART = {"ansi", "bintext", "idf", "xbin"}  # FFmpeg would draw a text file as a film
NOT_FOOTAGE = Disposition.attached_pic | Disposition.timed_thumbnails
EARLIEST_STEP, LATEST_STEP = -0.1, 10  # seconds; ffmpeg itself takes any other step as a join
# Before version 19, PyAV refuses a tag that is not UTF-8 unless it is told otherwise.
ANY_TAGS: Any = {"metadata_errors": "surrogateescape"} if av.__version__.startswith("18.") else {}
ENDED_EARLY = ("ended prematurely", "partial file")  # which FFmpeg tells only its log
# Where a container's header states its size, and in what form. MXF states where its footer is.
STATED_SIZES = {
    "asf": (rb"\xa1\xdc\xab\x8c\x47\xa9\xcf\x11.{32}(.{8})", "<Q"),
    "avi": (rb"^RIFF(?!\xff{4})(.{4})", "<I"),  # all ones, if it was written to a pipe
    "flv": (rb"\x08filesize\x00(.{8})", ">d"),
    "mxf": (rb"\x0d\x01\x02\x01\x01\x02.\x00\x83.{27}(.{8})", ">Q"),
}
TS_PACKET_BYTES = (188, 192, 204)

_log_lock = threading.Lock()


@contextmanager
def opened(path: Path, headers_only: bool = False) -> Iterator[Any]:
    """Unless told `headers_only`, FFmpeg decodes some frames to learn more, whatever their size."""
    options = {"protocol_whitelist": "none"} | ({"codec_whitelist": "none"} if headers_only else {})
    # By name, FFmpeg would read "a:b.mp4" as an address. A playlist may open nothing else.
    with path.open("rb") as file:
        try:
            container = av.open(file, options=options, **ANY_TAGS)
        except (av.FFmpegError, OSError) as error:
            raise InputError(DAMAGED if look_up(file, VIDEOS) else UNKNOWN) from error
        with container:
            yield container


def in_utf8(tags: Mapping[str, str]) -> dict[str, str]:
    """Old files hold tags in code pages that they do not name. Such letters become U+FFFD."""

    def mended(text: str) -> str:
        return text.encode(errors="surrogateescape").decode(errors="replace")

    return {mended(key): mended(value) for key, value in tags.items()}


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


def clock_start(container: Any) -> Fraction:
    """The time that becomes 0. A broadcast, or a recording of a live stream, starts anywhere."""
    start = Fraction(container.start_time or 0, av.time_base)
    return start if is_broadcast(container) or start > LATEST_STEP else Fraction(0)


def packets(container: Any, streams: list[Any]) -> Iterator[Any]:
    """These streams' packets, in the file's order, on a clock that runs on across any join."""
    start, may_jump = clock_start(container), is_broadcast(container)
    shifts = {stream.index: -round(start / stream.time_base) for stream in streams}
    due: dict[int, int] = {}
    for packet in filter(lambda packet: packet.size, _demuxed(container, streams)):
        index = packet.stream.index
        if packet.dts is not None:
            step = packet.dts - due.get(index, packet.dts)
            due[index] = packet.dts + (packet.duration or 0)
            is_join = may_jump and not EARLIEST_STEP < step * packet.time_base < LATEST_STEP
            if is_join and (step < 0 or packet.stream.type != "subtitle"):
                shifts[index] -= step
            packet.dts += shifts[index]
        if packet.pts is not None:
            packet.pts += shifts[index]
        yield packet


def _demuxed(container: Any, streams: list[Any]) -> Iterator[Any]:
    try:
        yield from container.demux(streams)
    except av.FFmpegError as error:
        raise InputError(DAMAGED) from error


def survey(path: Path) -> tuple[Counter[int], bool]:
    """Each stream's number of packets, and whether a broadcast is broken. Other damage raises.

    It reads the whole file, so that damage is found before any work. FFmpeg itself mostly just
    stops where a file ends.
    """
    counts: Counter[int] = Counter()
    is_damaged = False
    with _ffmpeg_errors() as errors, opened(path) as container:
        for packet in _demuxed(container, list(container.streams)):
            counts[packet.stream.index] += bool(packet.size)
            is_damaged |= packet.is_corrupt
        is_damaged |= any(words in message for *_, message in errors for words in ENDED_EARLY)
        is_damaged |= _lacks_bytes(path, container)
        if is_damaged and not is_broadcast(container):
            raise InputError(DAMAGED)
    return counts, is_damaged


def _lacks_bytes(path: Path, container: Any) -> bool:
    name = container.format.name
    if name == "mpegts":
        return all(container.size % size for size in TS_PACKET_BYTES)
    if name not in STATED_SIZES:
        return False
    pattern, form = STATED_SIZES[name]
    with path.open("rb") as file:
        stated = re.search(pattern, file.read(2**16), re.DOTALL)
    return stated is not None and container.size < struct.unpack(form, stated[1])[0]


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
