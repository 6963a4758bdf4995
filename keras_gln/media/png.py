"""Writes PNG and APNG at either depth, band by band, and reads the chunks that Pillow skips.

ISA-L packs as tightly as zlib's quickest level, in a fifth of the time.
"""

import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import count
from typing import IO, Any

import numpy as np
from isal import isal_zlib

SIGNATURE = b"\x89PNG\r\n\x1a\n"
COLOUR_CHUNKS = (b"cICP", b"mDCV", b"cLLI", b"sRGB", b"gAMA", b"cHRM")
COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by number of channels
DEPTH_OFFSET = 24
INCH_IN_METRES = 0.0254
UP_FILTER = 2
BAND_BYTES = 2**20


def depth(file: IO[bytes]) -> int:
    file.seek(DEPTH_OFFSET)
    return file.read(1)[0]


def colour_chunks(file: IO[bytes]) -> dict[bytes, bytes]:
    """The chunks, besides a profile, that say what colours the levels stand for."""
    chunks: dict[bytes, bytes] = {}
    file.seek(len(SIGNATURE))
    while True:
        length, name = struct.unpack(">I4s", file.read(8))
        if name == b"IDAT":
            return chunks
        if name in COLOUR_CHUNKS:
            chunks[name] = file.read(length)
            length = 0
        file.seek(length + 4, 1)


def save_png(levels: np.ndarray, file: IO[bytes], info: Mapping[str, Any]) -> None:
    _write_header(file, levels, info)
    for piece in _compressed(levels):
        _write_chunk(file, b"IDAT", piece)
    _write_chunk(file, b"IEND", b"")


def save_apng(
    frames: Iterable[tuple[np.ndarray, Mapping[str, Any]]],
    file: IO[bytes],
    durations: Sequence[float],
    frame_count: int,
    plays: int,
) -> None:
    """Each frame is written as it comes. Its duration, in ms, need not be known before that."""
    sequence = (struct.pack(">I", number) for number in count())
    for number, (levels, info) in enumerate(frames):
        if number == 0:
            _write_header(file, levels, info)
            _write_chunk(file, b"acTL", struct.pack(">II", frame_count, plays))
        seconds = Fraction(durations[number] / 1000)
        delay = seconds.limit_denominator(0xFFFF // (int(seconds) + 1)).as_integer_ratio()
        control = struct.pack(">4I2H2B", levels.shape[1], len(levels), 0, 0, *delay, 0, 0)
        _write_chunk(file, b"fcTL", next(sequence) + control)
        for piece in _compressed(levels):
            _write_chunk(file, *((b"fdAT", next(sequence) + piece) if number else (b"IDAT", piece)))
    _write_chunk(file, b"IEND", b"")


def _write_header(file: IO[bytes], levels: np.ndarray, info: Mapping[str, Any]) -> None:
    height, width, channels = levels.shape
    form = 8 * levels.itemsize, COLOUR_TYPES[channels]
    file.write(SIGNATURE)
    _write_chunk(file, b"IHDR", struct.pack(">II5B", width, height, *form, 0, 0, 0))
    for name, body in info.get("colour_chunks", {}).items():
        _write_chunk(file, name, body)
    if "icc_profile" in info:
        _write_chunk(file, b"iCCP", b"ICC profile\0\0" + isal_zlib.compress(info["icc_profile"]))
    if "dpi" in info:
        per_metre = (round(dots / INCH_IN_METRES) for dots in info["dpi"])
        _write_chunk(file, b"pHYs", struct.pack(">IIB", *per_metre, 1))
    if "exif" in info:
        _write_chunk(file, b"eXIf", info["exif"].removeprefix(b"Exif\0\0"))


def _write_chunk(file: IO[bytes], name: bytes, body: bytes) -> None:
    checksum = isal_zlib.crc32(body, isal_zlib.crc32(name))
    file.write(b"".join([struct.pack(">I", len(body)), name, body, struct.pack(">I", checksum)]))


def _compressed(levels: np.ndarray) -> Iterator[bytes]:
    """Each row as its difference from the one above, deflated."""
    compressor = isal_zlib.compressobj(1)
    rows = max(1, BAND_BYTES // levels[0].nbytes)
    above: Any = 0
    for top in range(0, len(levels), rows):
        band = np.ascontiguousarray(levels[top : top + rows], levels.dtype.newbyteorder(">"))
        band = band.reshape(len(band), -1).view(np.uint8)
        filtered = np.empty((len(band), 1 + band.shape[1]), np.uint8)
        filtered[:, 0] = UP_FILTER
        np.subtract(band[0], above, out=filtered[0, 1:])
        np.subtract(band[1:], band[:-1], out=filtered[1:, 1:])
        above = band[-1]
        piece = compressor.compress(filtered.data)
        yield piece if top + rows < len(levels) else piece + compressor.flush()
