"""Runs a face model on grey or colour faces of exactly its input size."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import keras
import numpy as np
import tensorflow as tf

from keras_gln.geometry import FACE_SIZE, input_size
from keras_gln.hardware import has_bfloat16
from keras_gln.models.precision import bfloat16_features
from keras_gln.pipeline.pixels import luma
from keras_gln.presets.loading import load, model_path, model_scale

BATCH_SIZE = 16  # larger batches fall out of the CPU's caches

Graph = Callable[[tf.Tensor], tf.Tensor]


def colour_graph(model: keras.Model) -> Graph:
    """The model on luma and bicubic on chroma, as in section 4.4 of the paper.

    The weights enter the graph as constants, which lets oneDNN lay them out once, not on each call.
    """
    weights = [
        [variable.numpy() for variable in variables]
        for variables in (model.trainable_variables, model.non_trainable_variables)
    ]

    def upscale(small: tf.Tensor) -> tf.Tensor:
        grey = luma(small)
        face, _ = model.stateless_call(*weights, grey, training=False)
        if small.shape[-1] == 1:
            return face
        # Chroma is linear in what luma leaves over, so there is no need to go through YUV.
        return face + tf.image.resize(small - grey, (FACE_SIZE, FACE_SIZE), "bicubic")

    return upscale


class Engine(Protocol):
    """Maps a batch of grey or RGB faces of the model's input size to 128-pixel ones, as floats."""

    scale: int

    def __call__(self, small: np.ndarray) -> np.ndarray: ...


class LocalEngine:
    """A snapshot of a model, run in this process. By default it uses bfloat16 if the CPU has it."""

    def __init__(self, model: keras.Model, bfloat16: bool | None = None) -> None:
        self.scale = model_scale(model)
        self.bfloat16 = has_bfloat16() if bfloat16 is None else bfloat16
        graph = colour_graph(model)

        def upscale(small: tf.Tensor) -> tf.Tensor:
            with bfloat16_features(model, self.bfloat16):
                return graph(small)

        size = input_size(self.scale)
        self._by_channels = {
            channels: tf.function(
                upscale,
                input_signature=[tf.TensorSpec((None, size, size, channels))],
                autograph=False,
            )
            for channels in (1, 3)
        }

    def __call__(self, small: np.ndarray) -> np.ndarray:
        upscale = self._by_channels[small.shape[-1]]
        starts = range(0, len(small), BATCH_SIZE)
        return np.concatenate([upscale(small[start : start + BATCH_SIZE]) for start in starts])


def local_engine(model: str | Path | keras.Model) -> Engine:
    """The engine for a preset, a file or a model. A file is loaded again only once it changes."""
    if isinstance(model, keras.Model):
        return LocalEngine(model)
    path = model_path(model).resolve()
    return _engine_for_file(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _engine_for_file(path: Path, modified: int) -> Engine:
    return LocalEngine(load(path))
