"""The options of a whole photo: one table, for parsing, for metadata and for OpenAPI."""

import reprlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from keras_gln.errors import InputError
from keras_gln.media.writing import FORMATS
from keras_gln.pipeline.measure import MOST_REDUCTION
from keras_gln.serve.contract import MAX_BATCH
from keras_gln.spec import DEFAULT_SCALE, OUTPUT_SCALES

SWITCH = {"true": True, "1": True, "false": False, "0": False}
DATA_TYPES = {
    "boolean": "DT_BOOL",
    "integer": "DT_INT32",
    "number": "DT_FLOAT",
    "string": "DT_STRING",
}


class Option(NamedTuple):
    meaning: str
    schema: dict[str, Any]  # in JSON Schema

    @property
    def data_type(self) -> str:
        """As metadata declares it. Any type that spells a right value is taken."""
        return DATA_TYPES[self.schema["type"]]

    @property
    def rule(self) -> str:
        if "enum" in self.schema:
            *others, last = self.schema["enum"]
            return f"{', '.join(map(str, others))} or {last}"
        if "minimum" in self.schema:
            return "a number from {minimum} to {maximum}".format_map(self.schema)
        return "true or false"

    def parse(self, text: str) -> Any:
        """Raises KeyError or ValueError for one that breaks the rule."""
        if self.schema["type"] == "boolean":
            return SWITCH[text]
        value: Any = text if self.schema["type"] == "string" else float(text)
        if choices := self.schema.get("enum"):
            return choices[choices.index(value)]
        if not self.schema["minimum"] <= value <= self.schema["maximum"]:
            raise ValueError
        return value


OPTIONS = {
    "scale": Option(
        "How many times as large each side comes out.", {"type": "integer", "enum": OUTPUT_SCALES}
    ),
    "strength": Option(
        "From the most faithful to the sharpest. By default 0.5, or 0 with `fast`.",
        {"type": "number", "minimum": 0, "maximum": 1},
    ),
    "fast": Option("Use the smaller networks.", {"type": "boolean"}),
    "aligned": Option("The picture is one cropped head.", {"type": "boolean"}),
    "reduce": Option(
        "Restore the picture from a size this many times smaller. By default that is measured.",
        {"type": "number", "minimum": 1, "maximum": MOST_REDUCTION},
    ),
    "keep_background": Option("Restore only the faces.", {"type": "boolean"}),
    "format": Option(
        "The format of the result.",
        {"type": "string", "enum": sorted(suffix[1:] for suffix in FORMATS)},
    ),
}


@dataclass(frozen=True)
class PhotoOptions:
    scale: int = DEFAULT_SCALE
    strength: float | None = None
    fast: bool = False
    aligned: bool = False
    reduce: float | None = None
    keep_background: bool = False
    format: str = "png"

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "PhotoOptions":
        """From texts, numbers or tensors. A row for each file will do, if they all agree."""
        return cls(**{name: _parsed(name, values) for name, values in given.items()})

    @property
    def format_name(self) -> str:
        return FORMATS[f".{self.format}"]


def _parsed(name: str, values: Any) -> Any:
    if name not in OPTIONS:
        raise InputError(f"there is no option {reprlib.repr(name)}; there are {', '.join(OPTIONS)}")
    first, *others = np.ravel(values)[: MAX_BATCH + 1] if np.size(values) else [""]
    if len(others) >= MAX_BATCH or any(other != first for other in others):
        raise InputError(f"{name} must have one value for the whole call")
    text = first.decode(errors="replace") if isinstance(first, bytes) else str(first)
    with suppress(KeyError, ValueError):
        return OPTIONS[name].parse(text.lower())
    raise InputError(f"{name} must be {OPTIONS[name].rule}, not {reprlib.repr(text)}")
