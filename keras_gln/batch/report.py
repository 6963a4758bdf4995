"""The report for programs, which has one line of JSON for each input, and is read back as boxes."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from keras_gln.batch.outcome import Outcome
from keras_gln.batch.placing import NOT_OURS, Placer, clear_partial_files
from keras_gln.batch.seal import digest_of_start, suffix_of
from keras_gln.errors import InputError
from keras_gln.faces.face import Face
from keras_gln.media.files import naming
from keras_gln.media.kinds import RESULT_SUFFIXES

SEAL_BITS = 64
NOT_BLANK = re.compile(r"\S")
LINE_FORMAT = '{"input": PATH, "faces": [{"box": [LEFT, TOP, WIDTH, HEIGHT]}]}'


def report_line(outcome: Outcome) -> bytes:
    fields = {"input": outcome.source, "output": outcome.target, "error": outcome.error}
    return json.dumps(fields | {"faces": outcome.faces}).encode() + b"\n"


@contextmanager
def report_file(path: str, placer: Placer) -> Iterator[BinaryIO]:
    """Yield a file for lines. Like a result it appears whole, and replaces only one of its kind."""
    if suffix_of(path) in RESULT_SUFFIXES:
        raise InputError(f"{path}: a report cannot be named like a picture or a video")
    placer.check(path, _objection)
    clear_partial_files(os.path.dirname(path))
    with placer.staged(path, _objection) as file:
        yield file
        file.write(_ending(file, file.tell() - 1))


def read_boxes(path: Path, sources: Sequence[str]) -> dict[str, list[Face]]:
    """The faces of each source that has any. Paths may also start from the report's own folder."""
    listed: dict[str, list[Face]] = defaultdict(list)
    with naming(path):
        data = path.read_bytes()  # which a Windows shell may have written as UTF-16
        text, start = data.decode(json.detect_encoding(data)), 0
        while begun := NOT_BLANK.search(text, start):
            try:  # an entry may run over several lines, as jq prints it
                entry, start = json.JSONDecoder().raw_decode(text, begun.start())
                faces = [Face.from_json(record) for record in entry["faces"]]
                places = Path(entry["input"]), path.parent / entry["input"]
                listed[os.path.realpath(next(filter(os.path.exists, places), places[0]))] += faces
            except (KeyError, TypeError, ValueError) as error:
                number = 1 + text.count("\n", 0, begun.start())
                raise InputError(f"line {number} is not like {LINE_FORMAT}") from error
        places_of = {source: os.path.realpath(source) for source in sources}
        if sources and listed.keys().isdisjoint(places_of.values()):
            raise InputError(f"no line has one of these inputs, such as {sources[0]}")
    return {source: listed[place] for source, place in places_of.items() if listed.get(place)}


def _objection(path: str) -> str | None:
    with open(path, "rb") as file:
        length = max(0, file.seek(0, os.SEEK_END) - SEAL_BITS - 1)
        return None if _ending(file, length) == file.read() else NOT_OURS


def _ending(file: BinaryIO, length: int) -> bytes:
    """The last line ends in a digest of the rest, spelled in blanks, which JSON passes over."""
    number = int(digest_of_start(file, length), 16)
    return bytes(b" \t"[number >> bit & 1] for bit in range(SEAL_BITS)) + b"\n"
