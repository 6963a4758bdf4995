"""Converts Keras models to LiteRT graphs, and checks that they still compute the same."""

from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf

from keras_gln.media.pixels import resize_channels
from keras_gln.models.specs import spec_of
from keras_gln.models.twostep import autoencoders_of
from keras_gln.runtime.graphs import MAIN
from keras_gln.runtime.litert import LiteNetwork
from keras_gln.runtime.tensorflow import traced
from keras_gln.spec import Spec
from keras_gln.startup import without_native_logs

# The RMS error that each precision may cause. A GLN in int8 strays by over 3 levels.
TOLERANCES = {"int8": 0.6 / 255, "float32": 0.02 / 255}


def convert(model: keras.Model, precision: str, batch: int | None = 1) -> bytes:
    """With "int8", each layer quantises its input as it runs, so nothing needs calibrating."""
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced(model, batch)], tf.Module())
    if precision != "float32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if precision == "float16":
        converter.target_spec.supported_types = [tf.float16]
    with without_native_logs():  # a failure prints pages, and is raised as well
        return converter.convert()


def model_graphs(model: keras.Model, precision: str) -> dict[str, bytes]:
    unchecked = "float32" if precision == "int8" else precision  # no probe reaches these
    parts = {name: convert(part, unchecked) for name, part in autoencoders_of(model).items()}
    return {MAIN: convert(model, precision)} | parts


def faithful_graphs(model: keras.Model) -> dict[str, bytes] | None:
    """The model's graphs in the fastest precision that converts and agrees with it, if any."""
    reference = traced(model)
    pairs = [(probe, reference(tf.constant(probe)).numpy()) for probe in probes(spec_of(model))]
    for precision, tolerance in TOLERANCES.items():
        try:
            graphs = model_graphs(model, precision)
            network = LiteNetwork(graphs[MAIN])
            errors = [np.sqrt(np.mean((network(given) - wanted) ** 2)) for given, wanted in pairs]
        except Exception:  # an op can be missing from the converter, or fail only when it runs
            return None
        if all(error <= tolerance for error in errors):
            return graphs
    return None


def probes(spec: Spec) -> Iterator[np.ndarray]:
    """Clouds, which have a photo's mix of coarse and fine detail. Two shapes try the resizing."""
    rng = np.random.default_rng(0)
    for sides in ((32, 32), (24, 40)):
        height, width = map(spec.legal, sides)
        octaves = (rng.normal(0, 1 / side, (side, side, spec.channels)) for side in (4, 8, 16, 32))
        clouds = sum(resize_channels(each.astype(np.float32), height, width) for each in octaves)
        yield np.clip(0.5 + clouds, 0, 1, dtype=np.float32)[None]
