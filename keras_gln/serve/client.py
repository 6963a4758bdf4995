"""Upscales on a TensorFlow Serving or `gln serve` server."""

import io
import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, Self

import grpc
import numpy as np
from PIL import Image

from keras_gln.api import Result, Upscaled, Upscaler
from keras_gln.errors import InputError, ServerError
from keras_gln.faces.face import Face
from keras_gln.media.files import naming
from keras_gln.media.metadata import colour_info, dpi_info
from keras_gln.media.opening import check_readable, open_picture
from keras_gln.media.pictures import to_levels
from keras_gln.media.pixels import from_levels, quantise
from keras_gln.media.png import save_png
from keras_gln.media.source import Picture, Source, in_memory
from keras_gln.media.writing import described_picture
from keras_gln.pipeline.enhance import BATCH_PIXELS
from keras_gln.pipeline.models import DEFAULT_STRENGTH
from keras_gln.presets.cards import DEFAULT_FAMILY, FAST_FAMILY, preset_name, sharp_variant
from keras_gln.runtime.grpc import Connection, RemoteEngine
from keras_gln.spec import SCALES

CALLS_AT_ONCE = 4
PHOTO_MODEL = "upscale"  # on `gln serve`


class Client:
    """A connection that threads may share.

    Args:
        address: HOST:PORT.
        timeout: Seconds for each call, retries included. A call holds about 16 heads of 32 pixels.
        credentials: For TLS, from `grpc.ssl_channel_credentials`.
        wait_for_ready: Wait out the timeout for a server that is down, as through its restart.
    """

    def __init__(
        self,
        address: str,
        timeout: float = 30,
        credentials: grpc.ChannelCredentials | None = None,
        *,
        wait_for_ready: bool = False,
    ) -> None:
        self.address = address
        self._connection = Connection(address, timeout, credentials, wait_for_ready)
        self._engines: dict[str, RemoteEngine] = {}

    def upscale_photo(
        self,
        picture: Picture,
        scale: int | None = None,
        *,
        strength: float | None = None,
        fast: bool = False,
        aligned: bool = False,
        reduce: float | None = None,
        keep_background: bool = False,
    ) -> Result:
        """Like `keras_gln.upscale`, with the photo's faces. `gln serve` does all of the work."""
        request = photo_request(
            _file_of(picture),
            scale=scale,
            strength=strength,
            fast=fast,
            aligned=aligned,
            reduce=reduce,
            keep_background=keep_background,
        )
        answer = self._connection.call("Predict", **request)
        png, faces = (answer.outputs[alias].string_val[0] for alias in ("upscaled_bytes", "faces"))
        return Result(_in_form_of(picture, png), list(map(_face, json.loads(faces))))

    def upscale(
        self,
        picture: Picture,
        scale: int | None = None,
        *,
        model: str | None = None,
        strength: float | None = None,
        fast: bool = False,
    ) -> Upscaled:
        """Like `keras_gln.upscale` on one cropped head, with `model` naming a served model."""
        return self.upscaler(scale, model, strength=strength, fast=fast)(picture)

    def upscaler(
        self,
        scale: int | None = None,
        model: str | None = None,
        *,
        strength: float | None = None,
        fast: bool = False,
    ) -> Upscaler:
        """An `Upscaler` whose networks run on the server. It pickles, unless it uses TLS."""
        return Upscaler(scale, **self.options(model, strength, fast))

    def options(
        self, model: str | None = None, strength: float | None = None, fast: bool = False
    ) -> dict[str, Any]:
        """Arguments that make an `Upscaler` or a `PhotoUpscaler` use this server.

        Unless `model` names one, each head goes to the best preset that the server has, and sharp
        variants are mixed in by default only if it has those too.
        """
        if model is not None:
            return {"model": model, "strength": strength, "fast": fast, "open_engine": self.engine}
        families = [FAST_FAMILY] if fast else [DEFAULT_FAMILY, FAST_FAMILY]
        served = {preset_name(families[0], scale): self._best(families, scale) for scale in SCALES}
        variants = {sharp_variant(wanted): sharp_variant(name) for wanted, name in served.items()}
        if strength is None and not fast:
            strength = DEFAULT_STRENGTH * all(map(self.has, variants.values()))
        names = served | variants if strength else served
        engines = {preset: self.engine(name) for preset, name in names.items()}
        return {"model": None, "strength": strength, "fast": fast, "open_engine": engines.get}

    def engine(self, model: str) -> RemoteEngine:
        return self._engines.get(model) or self.reopen(model)

    def reopen(self, model: str) -> RemoteEngine:
        """Asks the server what the model is now."""
        self._engines[model] = engine = RemoteEngine(self._connection, model)
        return engine

    def has(self, model: str) -> bool:
        try:
            self.engine(model)
        except ServerError as error:
            if error.code != "NOT_FOUND":
                raise
            return False
        return True

    def versions(self) -> dict[str, int]:
        """The version that each model opened so far had on the server then. A preset's is 0."""
        return {name: engine.version for name, engine in self._engines.items()}

    def predict(self, images: np.ndarray, model: str) -> np.ndarray:
        """Any number of uint8 RGB pictures of one size in, `scale` times as large out."""
        engine = self.engine(model)
        sides = (engine.spec.window,) * 2 if engine.spec.fixed else images.shape[1:3]
        if images.dtype != np.uint8 or images.shape[1:] != (*sides, 3) or not images.size:
            wanted = f"{sides[0]}, {sides[1]}" if engine.spec.fixed else "height, width"
            raise InputError(
                f"{model} takes uint8 of shape (pictures, {wanted}, 3), "
                f"not {images.dtype} of shape {images.shape}"
            )
        each_call = max(1, BATCH_PIXELS // (sides[0] * sides[1]))
        if len(images) <= each_call:
            return engine.predict(images)
        batches = np.split(images, range(each_call, len(images), each_call))
        with ThreadPoolExecutor(CALLS_AT_ONCE) as pool:
            return np.concatenate(list(pool.map(engine.predict, batches)))

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _best(self, families: list[str], scale: int) -> str:
        """The scale that suits a head gains more than the larger family does."""
        scales = sorted(SCALES, key=lambda other: other != scale)
        names = [preset_name(family, other) for other, family in product(scales, families)]
        for name in filter(self.has, names):
            return name
        raise self._connection.error(
            f"has none of {', '.join(sorted(names))}; export one, or name a model", "NOT_FOUND"
        )


def photo_request(file: bytes, **options: object) -> dict[str, Any]:
    """The fields of a `PredictRequest`. The server takes any option as text."""
    inputs: dict[str, Any] = {
        name: {"dtype": "DT_STRING", "string_val": [str(value).encode()]}
        for name, value in options.items()
        if value is not None
    }
    shape = {"dim": [{"size": 1}]}
    inputs["image_bytes"] = {"dtype": "DT_STRING", "tensor_shape": shape, "string_val": [file]}
    return {"model_spec": {"name": PHOTO_MODEL}, "inputs": inputs}


def _file_of(picture: Picture) -> bytes:
    """A file goes as it is, and pixels go as a PNG."""
    if isinstance(picture, str | os.PathLike):
        with naming(Path(picture)):
            return Path(picture).read_bytes()
    if not isinstance(picture, np.ndarray | Image.Image):
        return in_memory(picture).getvalue()
    source, file = Source.of(picture, check_readable), io.BytesIO()
    dtype = np.uint8 if source.dtype == np.uint8 else np.uint16
    levels = quantise(np.dstack([source.colour, source.alpha]), np.iinfo(dtype).max)
    save_png(levels.astype(dtype), file, source.info)
    return file.getvalue()


def _in_form_of(given: Picture, png: bytes) -> Upscaled:
    picture = open_picture(io.BytesIO(png))
    info, levels = colour_info(picture), to_levels(picture)
    if not isinstance(given, np.ndarray):
        return described_picture(levels, info | dpi_info(picture))
    values = from_levels(levels) if given.dtype.kind == "f" else levels
    return values.astype(given.dtype).reshape(values.shape[: given.ndim])


def _face(fields: dict[str, Any]) -> Face:
    outcome = {name: fields[name] for name in ("resolution", "model", "trusted")}
    return replace(Face.from_json(fields), **outcome)
