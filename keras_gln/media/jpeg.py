"""Writes JPEG straight from an array, and reads one that lacks only its end marker."""

import io
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
from PIL import Image, JpegImagePlugin

END_MARKER = b"\xff\xd9"
PROGRESSIVE_MARKER = b"\xff\xc2"
SCAN_MARKER = b"\xff\xda"
JFIF_HEADER_BYTES = 20


def without_end_marker(file: IO[bytes]) -> Image.Image | None:
    """The picture, if all of it is there: then it decodes alike, whatever bytes come after."""
    file.seek(0)
    stored = file.read().removesuffix(END_MARKER[:1])
    first, second = (
        JpegImagePlugin.JpegImageFile(io.BytesIO(stored + 64 * filler + END_MARKER))
        for filler in (b"\x00", b"\x5a")
    )
    if first.info.get("progressive") and _finished_coefficients(stored) < 64 * first.layers:
        return None
    return first if first.tobytes() == second.tobytes() else None


def save_jpeg(levels: np.ndarray, file: IO[bytes], info: Mapping[str, Any], quality: int) -> None:
    """Pillow would first copy all the pixels, so it supplies only the metadata's segments."""
    import imagecodecs

    packed = levels.ravel().reshape(levels.shape)  # the encoder minds even an axis of length 1
    encoded = memoryview(imagecodecs.jpeg8_encode(packed, quality))
    described = _stand_in(info)
    segments = described[JFIF_HEADER_BYTES:][: len(described) - len(_stand_in({}))]
    file.writelines([encoded[:JFIF_HEADER_BYTES], segments, encoded[JFIF_HEADER_BYTES:]])


def _finished_coefficients(stored: bytes) -> int:
    """How many of each block's have had their last bit, over the scans and the components."""
    count = 0
    for scan in stored.rpartition(PROGRESSIVE_MARKER)[2].split(SCAN_MARKER)[1:]:
        components = scan[2]
        first, last, bits = scan[3 + 2 * components :][:3]
        count += components * (last - first + 1) * (bits & 0xF == 0)
    return count


def _stand_in(info: Mapping[str, Any]) -> bytes:
    file = io.BytesIO()
    Image.new("L", (1, 1)).save(file, "JPEG", **info)
    return file.getvalue()
