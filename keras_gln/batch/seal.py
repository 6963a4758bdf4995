"""The record that ends each result: what it was made from, and a digest of its own bytes.

Being part of the file, it moves with it and appears at the same instant, so no index can go stale
or be fought over. Any edit breaks it, whichever tags the editor keeps.
"""

import hashlib
import json
import os
import struct
import zlib
from typing import Any, BinaryIO, NamedTuple

from keras_gln.media.writing import FORMATS

MARK = b"gln-seal"
FOOTER = struct.Struct(f">I32s{len(MARK)}s")  # the record's length, the digest and the mark
PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
OLD_TAG = b"tEXtSoftware\0keras-gln"  # in the PNG files of version 0.1, which has no seals
MATROSKA_SEGMENT = b"\x18\x53\x80\x67\x01"  # its name, and the sign of a 7-byte length
TAIL_BYTES = FOOTER.size + 16  # enough for whatever a format needs after the footer
BLOCK_BYTES = 2**16

FaceRecord = dict[str, Any]  # as in a report


class Origin(NamedTuple):
    """Digests, so that a result tells nobody the user's names or folders.

    Attributes:
        place: Of the way from the result to its input, which holds when both are moved.
        content: Of the input's bytes.
        settings: Of all else that decides the result.
    """

    place: str
    content: str
    settings: str

    def has_input_of(self, other: "Origin") -> bool:
        """The same file since changed, or the same bytes under another name."""
        return self.place == other.place or self.content == other.content

    def has_result_of(self, other: "Origin") -> bool:
        return (self.content, self.settings) == (other.content, other.settings)


class Seal(NamedTuple):
    origin: Origin
    faces: list[FaceRecord]  # which a report lists even for an input that is skipped


def add_seal(file: BinaryIO, suffix: str, seal: Seal) -> None:
    length = file.seek(0, os.SEEK_END) - len(PNG_END) * (FORMATS.get(suffix) == "PNG")
    record = json.dumps(seal).encode()
    if suffix == ".mkv":
        _extend_segment(file, length + _ending_length(len(record), suffix))
    file.write(_ending(file, length, suffix, record))


def read_seal(path: str) -> Seal | None:
    """None unless the file is a result of ours, to the last byte."""
    if not (os.access(path, os.R_OK) and os.path.isfile(path)):
        return None
    suffix = suffix_of(path)
    with open(path, "rb") as file:
        tail = _tail(file)
        end = tail.rfind(MARK) + len(MARK)
        if end < FOOTER.size:
            return None
        size, (record_length, *_) = file.tell(), FOOTER.unpack_from(tail, end - FOOTER.size)
        length = size - _ending_length(record_length, suffix)
        if length < 0:
            return None
        file.seek(size - len(tail) + end - FOOTER.size - record_length)
        record = file.read(record_length)
        if _ending(file, length, suffix, record) != file.read():
            return None
    origin, faces = json.loads(record)
    return Seal(Origin(*origin), faces)


def is_marked(path: str | os.PathLike[str]) -> bool:
    """Whether it began as a result, at a glance and without checking its bytes."""
    with open(path, "rb", buffering=0) as file:
        start = file.read(BLOCK_BYTES)
        tail = start[-TAIL_BYTES:] if len(start) < BLOCK_BYTES else _tail(file)
    return MARK in tail or (start.startswith(b"\x89PNG") and OLD_TAG in start)


def file_digest(path: str | os.PathLike[str]) -> str:
    with open(path, "rb", buffering=0) as file:
        return digest_of_start(file, os.fstat(file.fileno()).st_size)


def text_digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]


def digest_of_start(file: BinaryIO, length: int, then: bytes = b"") -> str:
    """Leaves the file's position at `length`."""
    digest = hashlib.sha256()
    file.seek(0)
    for done in range(0, length, BLOCK_BYTES):
        digest.update(file.read(min(BLOCK_BYTES, length - done)))
    digest.update(then)
    return digest.hexdigest()[:32]


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def _tail(file: BinaryIO) -> bytes:
    file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_BYTES))
    return file.read()


def _ending(file: BinaryIO, length: int, suffix: str, record: bytes) -> bytes:
    """What follows the first `length` bytes of a sealed file."""
    digest = digest_of_start(file, length, record)
    return _framed(record + FOOTER.pack(len(record), digest.encode(), MARK), suffix)


def _ending_length(record_length: int, suffix: str) -> int:
    return record_length + FOOTER.size + len(_framed(b"", suffix))


def _extend_segment(file: BinaryIO, end: int) -> None:
    """Players warn of anything that follows the one element that holds all of a Matroska file."""
    file.seek(0)
    start = file.read(256).index(MATROSKA_SEGMENT) + len(MATROSKA_SEGMENT)
    file.seek(start)
    file.write((end - start - 7).to_bytes(7))


def _framed(payload: bytes, suffix: str) -> bytes:
    """As something that readers of the format pass over."""
    if FORMATS.get(suffix) == "PNG":
        chunk = b"glNS" + payload  # the capitals say: optional, private, and not to be copied
        return len(payload).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) + PNG_END
    if suffix == ".mkv":
        return b"\xec\x01" + len(payload).to_bytes(7) + payload  # a Void element
    # Padding in MP4 and its relatives. Readers of the other formats stop before it.
    box = (8 + len(payload)).to_bytes(4) + b"free" + payload
    is_jpeg = FORMATS.get(suffix) == "JPEG"
    return box + b"\xff\xd9" * is_jpeg  # some programs take any other end for a broken download
