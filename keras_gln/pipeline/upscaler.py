"""Cropped heads in, larger heads out."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import tee
from pathlib import Path

import keras
import numpy as np
from PIL import Image

from keras_gln.errors import InputError
from keras_gln.geometry import DEFAULT_SCALE, check_scale
from keras_gln.pipeline.engine import BlendedEngine, Engine, local_engine
from keras_gln.pipeline.source import Picture, Result, Source
from keras_gln.pipeline.windows import enlarge_each
from keras_gln.presets.cards import preset_for_head, sharp_twin

MAX_HEAD = 512


class Upscaler:
    """Upscales cropped heads, in batches.

    Args:
        scale: 4 or 8. By default the model's, or else 4.
        model: A preset, a `.keras` file or a Keras model. By default, each head goes to the preset
            that suits its size.
        open_engine: Finds the engine for a model, in this process unless told otherwise.
        strength: From 0, for the default presets, to 1, for their sharp twins.
        keep_metadata: Copy a picture's EXIF data, location included, to its result.
    """

    def __init__(
        self,
        scale: int | None = None,
        model: str | Path | keras.Model | None = None,
        open_engine: Callable[..., Engine] = local_engine,
        *,
        strength: float = 0.0,
        keep_metadata: bool = False,
    ) -> None:
        if not 0 <= strength <= 1:
            raise InputError(f"strength must be from 0 to 1, not {strength!r}")
        if strength and model is not None:
            raise InputError("strength blends the default presets, so it cannot go with a model")
        self.keep_metadata = keep_metadata
        self._named = None if model is None else open_engine(model)
        if self._named is None:
            self.scale = check_scale(DEFAULT_SCALE if scale is None else scale)
        else:
            name = model.name if isinstance(model, keras.Model) else model
            self.scale = check_scale(self._named.scale, scale, name)

        @cache
        def open_preset(name: str) -> Engine:
            if strength in (0, 1):
                return open_engine(sharp_twin(name) if strength else name)
            return BlendedEngine(open_engine(name), open_engine(sharp_twin(name)), strength)

        self._open_preset = open_preset

    def __call__(self, picture: Picture) -> Image.Image | np.ndarray:
        (result,) = self.map([picture])
        return result

    def map(self, pictures: Iterable[Picture]) -> Iterator[Image.Image | np.ndarray]:
        """Upscale each picture, in order. Memory does not grow with their number."""
        return map(Result.picture, self.results(map(self.read, pictures)))

    def read(self, picture: Picture) -> Source:
        return Source.of(picture, self.check_size, self.keep_metadata)

    def check_size(self, width: int, height: int) -> None:
        if max(width, height) > MAX_HEAD:
            raise InputError(
                f"{width}x{height} is too large for one head; the limit is {MAX_HEAD} pixels a side"
            )

    def results(self, sources: Iterable[Source]) -> Iterator[Result]:
        sources, ahead = tee(sources)
        crops = ((source.colour, self._engine_for(source.side)) for source in ahead)
        for colour, source in zip(enlarge_each(crops, self.scale), sources, strict=True):
            result = Result(source, self.scale, is_one_head=True)
            result.paint(colour)
            yield result

    def clip(self) -> Callable[[Source], Result]:
        """A function that upscales the frames of one clip, when called on each in turn."""
        return lambda frame: next(self.results([frame]))

    def _engine_for(self, head_side: float) -> Engine:
        return self._named or self._open_preset(preset_for_head(head_side))
