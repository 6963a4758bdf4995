"""Upscales on a TensorFlow Serving or `gln serve` server."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import Any, Self

import grpc
import numpy as np

from keras_gln.api import Upscaled, Upscaler
from keras_gln.errors import InputError, ServerError
from keras_gln.media.source import Picture
from keras_gln.pipeline.enhance import BATCH_PIXELS
from keras_gln.pipeline.models import DEFAULT_STRENGTH
from keras_gln.presets.cards import DEFAULT_FAMILY, FAST_FAMILY, preset_name, sharp_variant
from keras_gln.runtime.grpc import Connection, RemoteEngine
from keras_gln.spec import SCALES

CALLS_AT_ONCE = 4


class Client:
    """A connection that threads may share.

    Args:
        address: HOST:PORT.
        timeout: Seconds for each call, retries included. A call holds about 16 heads of 32 pixels.
        credentials: For TLS, from `grpc.ssl_channel_credentials`.
    """

    def __init__(
        self, address: str, timeout: float = 30, credentials: grpc.ChannelCredentials | None = None
    ) -> None:
        self.address = address
        self._connection = Connection(address, timeout, credentials)
        self._engines: dict[str, RemoteEngine] = {}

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
            strength = DEFAULT_STRENGTH * all(map(self._has, variants.values()))
        names = served | variants if strength else served
        engines = {preset: self.engine(name) for preset, name in names.items()}
        return {"model": None, "strength": strength, "fast": fast, "open_engine": engines.get}

    def engine(self, model: str) -> RemoteEngine:
        if model not in self._engines:
            self._engines[model] = RemoteEngine(self._connection, model)
        return self._engines[model]

    def versions(self) -> dict[str, int]:
        """The version that each model opened so far had on the server then."""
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
        for name in filter(self._has, names):
            return name
        raise self._connection.error(
            f"has none of {', '.join(sorted(names))}; export one, or name a model", "NOT_FOUND"
        )

    def _has(self, model: str) -> bool:
        try:
            self.engine(model)
        except ServerError as error:
            if error.code != "NOT_FOUND":
                raise
            return False
        return True
