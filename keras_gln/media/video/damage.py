"""Finds out whether a video file is whole. FFmpeg itself mostly just stops where it ends."""

import re
import struct
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av

from keras_gln.errors import InputError
from keras_gln.media.video.container import CUT_SHORT, demuxed, is_broadcast, opened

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


def survey(path: Path) -> tuple[Counter[int], bool]:
    """Each stream's number of packets, and whether a broadcast is broken. Other damage raises.

    It reads the whole file, so that damage is found before any work.
    """
    counts: Counter[int] = Counter()
    is_damaged = False
    with _ffmpeg_errors() as errors, opened(path) as container:
        for packet in demuxed(container, list(container.streams)):
            counts[packet.stream.index] += bool(packet.size)
            is_damaged |= packet.is_corrupt
        is_damaged |= any(words in message for *_, message in errors for words in ENDED_EARLY)
        is_damaged |= _lacks_bytes(path, container)
        if is_damaged and not is_broadcast(container):
            raise InputError(CUT_SHORT)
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
