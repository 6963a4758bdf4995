"""Trains the two-step method's autoencoders, on what its first step makes of each face."""

import math
from collections.abc import Sequence
from dataclasses import replace

import keras
import numpy as np
import tensorflow as tf

from keras_gln.data.dataset import FacePairs, endless_batches
from keras_gln.errors import InputError
from keras_gln.media.pixels import from_levels
from keras_gln.models.twostep import COMPONENT_SHAPES, autoencoders_of
from keras_gln.runtime.engine import LocalEngine
from keras_gln.train.recipes import Recipe
from keras_gln.upscaling.components import find_components

# Finding components costs far more than training on them, so a run gets a fixed pool.
MOST_PICTURES = 5000
PICTURES_A_SECOND = 30  # of the stage's time
JITTER = 2  # pixels


class Autoencoders:
    """All four at once. An example is their patches, flattened and laid end to end."""

    def __init__(self, model: keras.Model) -> None:
        self.network = model
        self._parts = [autoencoders_of(model)[name] for name in COMPONENT_SHAPES]
        self.trainable_variables = [
            each for part in self._parts for each in part.trainable_variables
        ]

    def predict(
        self, given: tf.Tensor, truth: tf.Tensor, step: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        sizes = list(map(math.prod, COMPONENT_SHAPES.values()))
        drawn = [
            tf.reshape(part(tf.reshape(patch, (-1, *part.input_shape[1:]))), (-1, patch.shape[1]))
            for part, patch in zip(self._parts, tf.split(given, sizes, axis=1), strict=True)
        ]
        return tf.concat(drawn, axis=1), truth

    def write_back(self) -> None:
        """They were trained in place."""


def autoencoder_recipe(recipe: Recipe) -> Recipe:
    return replace(recipe, batch_size=4 * recipe.batch_size).slowed(3)


def component_batches(
    model: keras.Model,
    faces: FacePairs,
    wanted: float,
    first_step: int,
    batch_size: int,
    part: slice,
) -> tf.data.Dataset:
    """As `FacePairs.stream`, from up to `wanted` pictures."""
    step_one, rng = LocalEngine(model), np.random.default_rng(faces.seed)
    pool = []
    for index in rng.permutation(len(faces.portraits))[: math.ceil(min(wanted, MOST_PICTURES))]:
        whole = np.asarray(faces.portraits[index].picture)
        truth = whole[
            : len(whole) // faces.scale * faces.scale, : whole.shape[1] // faces.scale * faces.scale
        ]
        small = faces.camera(rng).shoot(truth, faces.scale, rng)
        enlarged = step_one(small[None, ..., None])[0, ..., 0]
        components = {each.name: each for each in reversed(list(find_components(enlarged)))}
        if len(components) == len(COMPONENT_SHAPES):
            planes = enlarged, from_levels(truth)
            pool.append(
                [[components[name].patch(plane) for plane in planes] for name in COMPONENT_SHAPES]
            )
    if not pool:
        raise InputError("step 2 found no face of about 65 to 160 pixels in the training pictures")

    def example(index: int, rng: np.random.Generator) -> Sequence[np.ndarray]:
        pairs = [_varied(np.stack(pair), rng).reshape(2, -1) for pair in pool[index]]
        return list(np.hstack(pairs))

    shapes = [(sum(map(math.prod, COMPONENT_SHAPES.values())),)] * 2
    return endless_batches(example, shapes, len(pool), faces.seed, first_step, batch_size, part)


def _varied(pair: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shifted a little, with the edge repeated, so that a small pool is not learned by heart."""
    for axis, shift in zip((1, 2), rng.integers(-JITTER, JITTER + 1, 2), strict=True):
        pair = pair.take(np.arange(pair.shape[axis]) + shift, axis, mode="clip")
    return pair
