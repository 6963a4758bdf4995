"""What Pillow does not pass on from HEIC and AVIF files: depth, colour tags and looping."""

import math
import re
import struct
from typing import IO, Any

import numpy as np

HEADER_BYTES = 2**16
HIGH_DEPTH, TWELVE_BITS = 0x40, 0x20
FOR_EVER = 0


def depth(picture: Any) -> int:
    if picture.format == "HEIF":
        return picture.info["bit_depth"]
    flags = _box(picture, b"av1C")[2]
    return 12 if flags & TWELVE_BITS else 10 if flags & HIGH_DEPTH else 8


def deep_samples(picture: Any) -> tuple[np.ndarray, int]:
    """The levels as they are stored, and their peak."""
    peak = 2 ** depth(picture) - 1
    picture.fp.seek(0)
    if picture.format == "AVIF":
        import imagecodecs

        return imagecodecs.avif_decode(picture.fp.read()), peak
    import pi_heif

    file = pi_heif.open_heif(picture.fp, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    return np.array(file[picture.tell()]), peak  # a view would outlive its memory


def code_points(picture: Any) -> tuple[int, int] | None:
    """The primaries and the transfer curve, as ITU-T H.273 numbers them."""
    if tags := picture.info.get("nclx_profile"):
        return tags["color_primaries"], tags["transfer_characteristics"]
    if picture.format == "AVIF" and picture.fp and (box := _box(picture, b"colrnclx")):
        return struct.unpack_from(">HH", box)
    return None


def plays(animation: Any) -> int:
    """An AVIF track repeats its edit list for as long as the track lasts."""
    edits, track = _box(animation, b"elst"), _box(animation, b"tkhd")
    if not edits:
        return FOR_EVER  # as browsers take it
    if not edits[3] & 1:
        return 1
    (once,) = struct.unpack_from(">Q" if edits[0] else ">I", edits, 8)
    (whole,) = struct.unpack_from(">28xq" if track[0] else ">20xi", track)
    return math.ceil(whole / once) if whole > 0 and once else FOR_EVER


def limit_plays(file: IO[bytes], count: int) -> None:
    """Pillow writes an AVIF animation whose tracks last for ever, with lengths of 64 bits."""
    file.seek(0)
    header = file.read(HEADER_BYTES).partition(b"mdat")[0]
    for length in re.finditer(rb"(?:mvhd\x01.{23}|tkhd\x01.{27})(\xff{8})", header, re.DOTALL):
        (once,) = struct.unpack_from(">Q", header.partition(b"elst")[2], 8)
        file.seek(length.start(1))
        file.write(struct.pack(">Q", count * once))


def _box(picture: Any, name: bytes) -> bytes:
    """The header from inside its first box of this name, or else nothing."""
    picture.fp.seek(0)
    return picture.fp.read(HEADER_BYTES).partition(b"mdat")[0].partition(name)[2]
