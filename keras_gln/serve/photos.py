"""The `upscale` model: whole photos, through the one pipeline."""

import io
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from keras_gln.errors import InputError, ServerError
from keras_gln.faces.detector import whole_frame
from keras_gln.media.kinds import Kind, kind_of_picture
from keras_gln.media.opening import decoding
from keras_gln.media.writing import check_fits, save_picture
from keras_gln.pipeline.pipeline import Pipeline
from keras_gln.presets.cards import GENERAL_PRESET
from keras_gln.runtime.engine import Engine
from keras_gln.runtime.local import open_model
from keras_gln.serve.admission import Call, Tensors, TooLargeError
from keras_gln.serve.client import Client
from keras_gln.serve.contract import (
    checked_files,
    naming_file,
    open_file,
    signature_def,
    strings,
)
from keras_gln.serve.options import OPTIONS, PhotoOptions
from keras_gln.serve.presets import CancellableEngine

LEAST_COUNTED_SCALE = 2  # below it, the input takes more memory than the result
LEAST_COUNTED_SIDE = 16  # the networks mirror a thin picture out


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
        inputs = {name: (option.data_type, ()) for name, option in OPTIONS.items()}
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
        pipeline, results = self._pipeline(options, call), []
        for number, file in enumerate(files):
            with naming_file(number, len(files)):
                results.append(_upscale(pipeline, file, options.format, call))
        pictures, faces = zip(*results, strict=True)
        return {"upscaled_bytes": strings(pictures), "faces": strings(faces)}

    def _pipeline(self, options: PhotoOptions, call: Call) -> Pipeline:
        models: dict[str, Any] = {"strength": options.strength, "fast": options.fast}
        return Pipeline(
            options.scale,
            reduce=options.reduce,
            keep_background=options.keep_background,
            detector=whole_frame if options.aligned else None,
            open_background=lambda name: CancellableEngine(self._open_background(name), call),
            **(self._backend.options(**models) if self._backend else models),
        )

    def _open_background(self, preset: str) -> Engine:
        if self._backend is None:
            return open_model(preset)
        return self._backend.engine(preset if self._backend.has(preset) else GENERAL_PRESET)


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
