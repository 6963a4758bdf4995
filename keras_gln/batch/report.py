"""The report for programs, which has one line of JSON for each input, and is read back as boxes."""

import json
import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from keras_gln.errors import InputError
from keras_gln.faces.face import Face
from keras_gln.media.files import naming

logger = logging.getLogger(__name__)

NOT_BLANK = re.compile(r"\S")
LINE_FORMAT = '{"input": PATH, "faces": [{"box": [LEFT, TOP, WIDTH, HEIGHT]}]}'


@dataclass
class Outcome:
    """What became of one input.

    Attributes:
        target: Its result, unless it failed.
        error: One line that names the file and the cause, if it failed.
        fields: The rest of its line in the report, as plain values.
        is_skipped: An earlier run had done it.
        is_one_head: This run took the whole picture as one cropped head.
    """

    source: str
    target: str | None = None
    error: str | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)
    is_skipped: bool = False
    is_one_head: bool = False

    @property
    def faces(self) -> list[dict[str, Any]]:
        return self.fields.get("faces", [])

    def report_line(self) -> bytes:
        line = {"input": self.source, "output": self.target, "error": self.error}
        return json.dumps({**line, "faces": [], **self.fields}).encode() + b"\n"


def with_model_name(fields: Mapping[str, Any], name: str | None) -> Mapping[str, Any]:
    """With this name, if any, for each model that they mention at any depth."""

    def renamed(part: dict[str, Any]) -> dict[str, Any]:
        return part | {"model": name} if part.get("model") else part

    return json.loads(json.dumps(fields), object_hook=renamed) if name else fields


def read_boxes(path: Path, sources: Sequence[str], warn: bool = False) -> dict[str, list[Face]]:
    """The faces of each source that has a line. Paths may also start from the report's folder.

    Args:
        warn: Of each source without a line, and of each line without a source.
    """
    listed: dict[str, list[Face]] = defaultdict(list)
    names = {}
    with naming(path):
        for name, faces in _entries(path.read_bytes()):
            places = Path(name), path.parent / name
            place = os.path.realpath(next(filter(os.path.exists, places), places[0]))
            listed[place] += faces
            names[place] = name
        places_of = {source: os.path.realpath(source) for source in sources}
        if sources and listed.keys().isdisjoint(places_of.values()):
            raise InputError(f"no line has one of these inputs, such as {sources[0]}")
    if warn:
        for source, place in places_of.items():
            if names.pop(place, None) is None and place not in listed:
                logger.warning("%s: %s has no line for it, so no face is restored", source, path)
        for name in names.values():
            logger.warning("%s: its line for %s matches no input", path, name)
    return {source: listed[place] for source, place in places_of.items() if place in listed}


def _entries(data: bytes) -> Iterator[tuple[str, list[Face]]]:
    """One after another or in an array. Each may run over several lines, as jq prints it."""
    text, start = data.decode(json.detect_encoding(data)), 0  # a Windows shell writes UTF-16
    while begun := NOT_BLANK.search(text, start):
        try:
            value, start = json.JSONDecoder().raw_decode(text, begun.start())
        except json.JSONDecodeError as error:
            raise InputError(f"not valid JSON: {error}") from error
        is_array = isinstance(value, list) and bool(value)
        for number, entry in enumerate(value if is_array else [value], start=1):
            try:
                yield os.fspath(entry["input"]), [Face.from_json(face) for face in entry["faces"]]
            except (KeyError, TypeError, ValueError) as error:
                line = 1 + text.count("\n", 0, begun.start())
                where = f"entry {number} of the array" if is_array else f"line {line}"
                raise InputError(f"{where} is not like {LINE_FORMAT}") from error
