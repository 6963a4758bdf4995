"""The `upscale` model: whole photos, through the one pipeline."""

import io
import json
import reprlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from keras_gln.errors import InputError, ServerError
from keras_gln.faces.detector import whole_frame
from keras_gln.media.kinds import Kind, kind_of_picture
from keras_gln.media.opening import decoding
from keras_gln.media.writing import FORMATS, check_fits, save_picture
from keras_gln.pipeline.pipeline import Pipeline
from keras_gln.serve.admission import Call, Tensors, TooLargeError
from keras_gln.serve.client import Client
from keras_gln.serve.contract import (
    MAX_BATCH,
    checked_files,
    naming_file,
    open_file,
    signature_def,
    strings,
)
from keras_gln.spec import DEFAULT_SCALE, OUTPUT_SCALES

LEAST_COUNTED_SCALE = 2  # below it, the input takes more memory than the result
LEAST_COUNTED_SIDE = 16  # the networks mirror a thin picture out
FORMAT_NAMES = sorted(suffix[1:] for suffix in FORMATS)
SWITCH = {"true": True, "1": True, "false": False, "0": False}


class Option(NamedTuple):
    dtype: str  # as metadata declares it. Any type that spells a right value is taken
    parse: Callable[[str], Any]  # raises KeyError or ValueError
    rule: str


def _strength(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise ValueError
    return float(text)


OPTIONS = {
    "scale": Option(
        "DT_INT32", lambda text: OUTPUT_SCALES[OUTPUT_SCALES.index(float(text))], "1, 2, 4 or 8"
    ),
    "strength": Option("DT_FLOAT", _strength, "a number from 0 to 1"),
    "fast": Option("DT_BOOL", lambda text: SWITCH[text], "true or false"),
    "aligned": Option("DT_BOOL", lambda text: SWITCH[text], "true or false"),
    "format": Option(
        "DT_STRING",
        lambda text: FORMAT_NAMES[FORMAT_NAMES.index(text)],
        f"one of {', '.join(FORMAT_NAMES)}",
    ),
}


@dataclass(frozen=True)
class PhotoOptions:
    scale: int = DEFAULT_SCALE
    strength: float | None = None
    fast: bool = False
    aligned: bool = False
    format: str = "png"

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "PhotoOptions":
        """From texts, numbers or tensors. A row for each file will do, if they all agree."""
        return cls(**{name: _parsed(name, values) for name, values in given.items()})

    @property
    def format_name(self) -> str:
        return FORMATS[f".{self.format}"]


class PhotoServable:
    """
    Args:
        max_pixels: Of one call's results.
        backend: The server that runs the networks, if this process does not.
    """

    options: Sequence[str] = tuple(OPTIONS)

    def __init__(self, max_pixels: int, backend: Client | None) -> None:
        self._max_pixels, self._backend = max_pixels, backend
        batch = "DT_STRING", [None]
        inputs = {name: (option.dtype, ()) for name, option in OPTIONS.items()}
        outputs = {"upscaled_bytes": batch, "faces": batch}
        self.signatures = {
            "serving_default": signature_def({"image_bytes": batch, **inputs}, outputs)
        }

    def predict(self, signature: str, inputs: Tensors, call: Call) -> Tensors:
        options = PhotoOptions.of({name: inputs[name] for name in inputs.keys() - {"image_bytes"}})
        return self.upscale(inputs["image_bytes"], options, call)

    def upscale(self, image_bytes: np.ndarray, options: PhotoOptions, call: Call) -> Tensors:
        files = checked_files(image_bytes)
        pixels = self._checked_pixels(files, options)
        try:
            return call.run(pixels, lambda: self._upscale_each(files, options, call))
        except ServerError as error:
            if error.code == "NOT_FOUND":  # a model on the backend, which is no fault of the caller
                raise ServerError(str(error), "UNIMPLEMENTED") from error
            raise

    def _checked_pixels(self, files: Sequence[bytes], options: PhotoOptions) -> int:
        """What the call weighs, from its files' headers."""
        growth, total = max(options.scale, LEAST_COUNTED_SCALE) ** 2, 0
        for number, file in enumerate(files):
            with naming_file(number, len(files)), decoding():
                picture = open_file(file)
                width, height = picture.size
                total += growth * max(width, LEAST_COUNTED_SIDE) * max(height, LEAST_COUNTED_SIDE)
                if total > self._max_pixels:
                    raise TooLargeError(
                        f"{width}x{height} is too large; at x{options.scale} "
                        f"a call may hold {self._max_pixels / growth / 1e6:g} megapixels in all"
                    )
                check_fits(options.format_name, options.scale * width, options.scale * height)
                if (kind := kind_of_picture(picture)) is not Kind.STILL:
                    raise InputError(f"it is {kind.noun}, which only `gln upscale` takes")
        return total

    def _upscale_each(self, files: Sequence[bytes], options: PhotoOptions, call: Call) -> Tensors:
        pipeline, results = self._pipeline(options), []
        for number, file in enumerate(files):
            with naming_file(number, len(files)):
                results.append(_upscale(pipeline, file, options.format, call))
        pictures, faces = zip(*results, strict=True)
        return {"upscaled_bytes": strings(pictures), "faces": strings(faces)}

    def _pipeline(self, options: PhotoOptions) -> Pipeline:
        models: dict[str, Any] = {"strength": options.strength, "fast": options.fast}
        if self._backend:
            models = self._backend.options(**models) | {"open_background": self._backend.engine}
        return Pipeline(options.scale, detector=whole_frame if options.aligned else None, **models)


class _CancellableFile(io.BytesIO):
    def __init__(self, call: Call) -> None:
        super().__init__()
        self._call = call

    def write(self, piece: Any) -> int:
        self._call.check()
        return super().write(piece)


def _upscale(pipeline: Pipeline, file: bytes, suffix: str, call: Call) -> tuple[bytes, bytes]:
    """The result's file, and its faces in JSON."""
    source = pipeline.read(file)
    call.check()
    (result,) = pipeline.restore([source], on_progress=lambda share: call.check())
    encoded = _CancellableFile(call)
    save_picture(result.values, encoded, f".{suffix}", result.info)
    return encoded.getvalue(), json.dumps([face.as_json() for face in result.faces]).encode()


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
