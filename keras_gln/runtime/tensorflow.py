"""Runs a Keras model in TensorFlow: on a GPU, or because it does not convert."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from keras_gln.models.specs import spec_of
from keras_gln.models.twostep import autoencoders_of
from keras_gln.runtime.engine import Network

Graph = Callable[[tf.Tensor], tf.Tensor]


def has_gpu() -> bool:
    return bool(tf.config.list_logical_devices("GPU"))


def frozen(model: keras.Model) -> Graph:
    """The model as it is now, with constants for weights."""
    weights = [
        [variable.numpy() for variable in variables]
        for variables in (model.trainable_variables, model.non_trainable_variables)
    ]
    return lambda given: model.stateless_call(*weights, given, training=False)[0]


def traced(model: keras.Model, batch: int | None = None) -> tf.types.experimental.ConcreteFunction:
    network = frozen(model)
    function = tf.function(lambda given: tf.cast(network(given), tf.float32), autograph=False)
    return function.get_concrete_function(tf.TensorSpec((batch, *model.input_shape[1:])))


class TensorFlowEngine:
    """A snapshot of a model, on the "cpu" or the first "gpu"."""

    def __init__(self, model: keras.Model, device: str = "cpu") -> None:
        self.spec = spec_of(model)
        self._made_of = model, device
        self._network = _on_device(model, device)
        self.components = {
            name: _on_device(network, device) for name, network in autoencoders_of(model).items()
        }

    def __call__(self, low_res: np.ndarray) -> np.ndarray:
        return self._network(low_res)

    def __reduce__(self) -> tuple[type, tuple[keras.Model, str]]:
        return TensorFlowEngine, self._made_of


def _on_device(model: keras.Model, device: str) -> Network:
    function = traced(model)

    def run(given: np.ndarray) -> np.ndarray:
        with tf.device(device):
            return function(tf.constant(given, tf.float32)).numpy()

    return run
