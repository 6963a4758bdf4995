"""Runs a model on batches of grey or colour pictures of exactly its input size."""

from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from threading import Lock
from typing import Protocol

import keras
import numpy as np
import tensorflow as tf

from keras_gln.hardware import has_bfloat16
from keras_gln.models.precision import bfloat16_features, tolerates_bfloat16
from keras_gln.models.twostep import autoencoders_of
from keras_gln.pipeline.pixels import luma
from keras_gln.presets.loading import load, model_path, model_scale

BATCH_SIZE = 16  # larger batches fall out of the CPU's caches

Graph = Callable[[tf.Tensor], tf.Tensor]

_TRACING = Lock()  # a trace changes its model's precision for a moment


def frozen(model: keras.Model) -> Graph:
    """The model with constants for weights, which oneDNN lays out once, and not on each call."""
    weights = [
        [variable.numpy() for variable in variables]
        for variables in (model.trainable_variables, model.non_trainable_variables)
    ]
    return lambda given: model.stateless_call(*weights, given, training=False)[0]


def colour_graph(model: keras.Model) -> Graph:
    """The model on luma and bicubic on chroma, as in section 4.4 of the paper."""
    network = frozen(model)

    def upscale(small: tf.Tensor) -> tf.Tensor:
        grey = luma(small)
        face = network(grey)
        if small.shape[-1] == 1:
            return face
        # Chroma is linear in what luma leaves over, so there is no need to go through YUV.
        return face + tf.image.resize(small - grey, tf.shape(face)[1:3], "bicubic")

    return upscale


class Engine(Protocol):
    """Maps a batch of grey or RGB pictures to ones `scale` times as large, as floats."""

    @property
    def scale(self) -> int: ...

    @property
    def size(self) -> int | None:
        """The side of its input, or None if it takes any size."""

    @property
    def context(self) -> int:
        """If it takes any size: how far, in input pixels, one pixel's influence reaches."""

    def __call__(self, small: np.ndarray) -> np.ndarray: ...


class LocalEngine:
    """A snapshot of a model, run in this process. By default it uses bfloat16 where that pays."""

    def __init__(self, model: keras.Model, bfloat16: bool | None = None) -> None:
        self.scale, self.size = model_scale(model), model.input_shape[1]
        kernels = (weights.shape for weights in model.weights if weights.ndim == 4)
        self.context = 2 + sum(shape[0] // 2 for shape in kernels)
        if bfloat16 is None:
            bfloat16 = has_bfloat16() and tolerates_bfloat16(model)
        self.bfloat16 = bfloat16
        graph = tf.function(colour_graph(model), autograph=False)

        @cache
        def traced(channels: int) -> Graph:
            with _TRACING, bfloat16_features(model, bfloat16):
                batch = tf.TensorSpec((None, self.size, self.size, channels))
                return graph.get_concrete_function(batch)

        self._traced = traced

    def __call__(self, small: np.ndarray) -> np.ndarray:
        upscale = self._traced(small.shape[-1])
        batches = (small[start : start + BATCH_SIZE] for start in range(0, len(small), BATCH_SIZE))
        return np.concatenate([upscale(tf.constant(batch, tf.float32)) for batch in batches])


class BlendedEngine:
    """Goes from one engine's result to another's, as `share` goes from 0 to 1."""

    def __init__(self, first: Engine, second: Engine, share: float) -> None:
        self.scale, self.size, self.context = first.scale, first.size, first.context
        self._first, self._second, self._share = first, second, share

    def __call__(self, small: np.ndarray) -> np.ndarray:
        return (1 - self._share) * self._first(small) + self._share * self._second(small)


def local_engine(model: str | Path | keras.Model) -> Engine:
    """The engine for a preset, a file or a model. A file is loaded again only once it changes."""
    if isinstance(model, keras.Model):
        return _engine_for_model(model)
    path = model_path(model).resolve()
    return _engine_for_file(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _engine_for_file(path: Path, modified: int) -> Engine:
    return _engine_for_model(load(path))


def _engine_for_model(model: keras.Model) -> Engine:
    engine = LocalEngine(model)
    if not (autoencoders := autoencoders_of(model)):
        return engine
    from keras_gln.pipeline.components import TwoStepEngine

    return TwoStepEngine(engine, autoencoders)
