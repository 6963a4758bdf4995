"""Trains the two-step method's autoencoders, on what its first step makes of each face."""

import math
from collections.abc import Iterator, Sequence
from threading import Event

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from keras_gln.data.dataset import FacePairs
from keras_gln.data.streams import endless_batches
from keras_gln.errors import InputError
from keras_gln.media.pixels import from_levels
from keras_gln.models.twostep import autoencoders_of
from keras_gln.pipeline.components import find_components
from keras_gln.runtime.tensorflow import TensorFlowEngine
from keras_gln.spec import COMPONENT_SHAPES
from keras_gln.train.interruption import stop_if_asked

# Finding components costs far more than training on them, so a run gets a fixed pool.
MOST_PICTURES = 5000
SEARCH_RATE = 10  # pictures for each second of the stage
JITTER = 2  # pixels
SIZES = [math.prod(shape) for shape in COMPONENT_SHAPES.values()]


def side_by_side(model: keras.Model) -> keras.Model:
    """All four autoencoders at once. An example is their patches, flattened and laid end to end."""
    given = keras.Input((sum(SIZES),))
    patches = ops.split(given, np.cumsum(SIZES)[:-1].tolist(), axis=1)
    restored = [
        layers.Flatten()(autoencoders_of(model)[name](layers.Reshape((*shape, 1))(patch)))
        for (name, shape), patch in zip(COMPONENT_SHAPES.items(), patches, strict=True)
    ]
    return keras.Model(given, ops.concatenate(restored, axis=1))


def batches(
    step_one: keras.Model,
    folders: Sequence[FacePairs],
    wanted: float,
    asked_to_stop: Event,
    first_step: int,
    batch_size: int,
    part: slice,
) -> tf.data.Dataset:
    """As `FacePairs.stream`, from up to `wanted` pictures."""
    pool = []
    for planes in _step_one_and_high_res(step_one, folders, math.ceil(min(wanted, MOST_PICTURES))):
        stop_if_asked(asked_to_stop, first_step)
        found = {each.name: each for each in reversed(list(find_components(planes[0])))}
        if len(found) == len(COMPONENT_SHAPES):
            pool.append([np.stack(list(map(found[n].patch, planes))) for n in COMPONENT_SHAPES])
    if not pool:
        raise InputError("step 2 found no face of about 65 to 160 pixels in the training pictures")

    def example(index: int, rng: np.random.Generator) -> Sequence[np.ndarray]:
        return list(np.hstack([_varied(pair, rng).reshape(2, -1) for pair in pool[index]]))

    shapes, seed = [(sum(SIZES),)] * 2, folders[0].seed
    return endless_batches(example, shapes, len(pool), seed, first_step, batch_size, part)


def _step_one_and_high_res(
    step_one: keras.Model, folders: Sequence[FacePairs], count: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    enlarge, rng = TensorFlowEngine(step_one), np.random.default_rng(folders[0].seed)
    pictures = [(faces, index) for faces in folders for index in range(len(faces))]
    for place in rng.permutation(len(pictures))[:count]:
        faces, index = pictures[place]
        whole = faces.portraits[index].levels[..., 0]
        height, width = (length - length % faces.scale for length in whole.shape)
        high_res = whole[:height, :width]
        low_res = faces.camera(rng).shoot(high_res, faces.scale, rng)
        yield enlarge(low_res[None, ..., None])[0, ..., 0], from_levels(high_res)


def _varied(pair: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shifted a little, with the edge repeated, so that a small pool is not learned by heart."""
    for axis, shift in zip((1, 2), rng.integers(-JITTER, JITTER + 1, 2), strict=True):
        pair = pair.take(np.arange(pair.shape[axis]) + shift, axis, mode="clip")
    return pair
