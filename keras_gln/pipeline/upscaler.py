"""Cropped heads in, larger heads out: the job behind `keras_gln.upscale` and `gln upscale`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
from PIL import Image

from keras_gln.errors import InputError
from keras_gln.geometry import DEFAULT_SCALE, check_scale
from keras_gln.pipeline.engine import Engine, local_engine
from keras_gln.pipeline.head import Head, Picture
from keras_gln.pipeline.windows import Windows
from keras_gln.presets.cards import preset_for_head

WINDOWS_AT_ONCE = 128


class _Job(NamedTuple):
    head: Head
    engine: Engine
    windows: Windows

    @property
    def batch(self) -> tuple[Engine, int]:
        """Jobs can share a call if they have the same engine and number of channels."""
        return self.engine, self.windows.inputs.shape[-1]


class Upscaler:
    """Upscales cropped heads, in batches.

    Args:
        scale: 4 or 8. By default the model's, or else 4.
        model: A preset, a `.keras` file or a Keras model. By default, each head goes to the preset
            that suits its size.
        open_engine: Finds the engine for a model, in this process unless told otherwise.
    """

    def __init__(
        self,
        scale: int | None = None,
        model: str | Path | keras.Model | None = None,
        open_engine: Callable[..., Engine] = local_engine,
    ) -> None:
        self._open_engine = cache(open_engine)
        self._model = model
        if model is None:
            self.scale = check_scale(DEFAULT_SCALE if scale is None else scale)
        else:
            name = model.name if isinstance(model, keras.Model) else model
            self.scale = check_scale(self._open_engine(model).scale, scale, name)

    def __call__(self, picture: Picture) -> Image.Image | np.ndarray:
        (result,) = self.map([picture])
        return result

    def map(self, pictures: Iterable[Picture | Head]) -> Iterator[Image.Image | np.ndarray]:
        """Upscale each picture, in order. Memory does not grow with their number."""
        jobs: list[_Job] = []
        waiting = 0
        for picture in pictures:
            head = picture if isinstance(picture, Head) else Head.of(picture)
            engine = self._open_engine(
                preset_for_head(head.side) if self._model is None else self._model
            )
            jobs.append(_Job(head, engine, Windows(head.colour, engine.scale)))
            waiting += len(jobs[-1].windows.inputs)
            if waiting >= WINDOWS_AT_ONCE:
                yield from self._finish(jobs)
                jobs, waiting = [], 0
        yield from self._finish(jobs)

    def _finish(self, jobs: list[_Job]) -> Iterator[Image.Image | np.ndarray]:
        inputs = defaultdict(list)
        for job in jobs:
            inputs[job.batch].append(job.windows.inputs)
        outputs = {}
        for (engine, channels), parts in inputs.items():
            ends = np.cumsum([len(part) for part in parts])
            outputs[engine, channels] = iter(np.split(engine(np.concatenate(parts)), ends))
        for job in jobs:
            yield job.head.enlarged(job.windows.merge(next(outputs[job.batch]), self.scale))


def upscale(
    picture: Picture,
    scale: int | None = None,
    *,
    aligned: bool = False,
    model: str | Path | keras.Model | None = None,
) -> Image.Image | np.ndarray:
    """Make one cropped head `scale` times as large.

    Args:
        picture: A path, a PIL image, or a grey or RGB array with optional alpha. An array holds
            uint8, uint16, or floats in [0, 1].
        scale: 4 or 8. By default the model's, or else 4.
        aligned: Says that the picture is one cropped head. Whole photos are not supported.
        model: A preset, a `.keras` file or a Keras model.

    Returns:
        An array of the same type if given an array, and otherwise a PIL image.
    """
    if not aligned:
        raise InputError("whole photos are not supported; crop one head and pass aligned=True")
    return Upscaler(scale, model)(picture)
