"""Carries on unfinished runs of format 1, whose networks, stages and optimiser have changed."""

import logging
import zipfile
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from keras_gln.data.camera import mild_camera, random_camera
from keras_gln.models.specs import leaves
from keras_gln.presets.cards import cards
from keras_gln.spec import FACE_SIZE
from keras_gln.train.feed import DataFolder
from keras_gln.train.folder import Checkpoint
from keras_gln.train.settings import TrainingSettings

logger = logging.getLogger(__name__)

LUMA_NETWORKS = Path(__file__).with_name("luma-networks.zip")  # Keras's JSON, with no weights
LATTICE_NETWORKS = (None, "paper", "gln6", "gln4", "ln-only")
LATTICE_STRIDE = 3
COARSE_SIDE = 32
ORIGINAL = "checkpoint-format-1.npz"


def former_network(settings: TrainingSettings, model: keras.Model) -> keras.Model:
    """`face` and `photo` then named luma networks. The checkpoint has the weights."""
    if settings.init and settings.init not in cards():
        return model
    network = zipfile.Path(LUMA_NETWORKS, f"{model.name}.json")
    return keras.models.model_from_json(network.read_text()) if network.exists() else model


def former_source(source: DataFolder) -> DataFolder:
    """No camera was harsh then."""
    return replace(source, camera=mild_camera) if source.camera is random_camera else source


def migrated(saved: Checkpoint, settings: TrainingSettings, model: keras.Model) -> Checkpoint:
    """The same weights, step and share of the schedule."""
    position, arrays, change = saved.position, saved.arrays, ""
    if settings.recipe == "fast":
        arrays, change = _without_soap(arrays), " and with a new optimiser"
    is_new = not (settings.init or settings.transfer)
    if is_new and settings.arch in LATTICE_NETWORKS and settings.recipe != "paper":
        if position.stage == 0:
            arrays = _dense_weights(arrays, model)
            change = " and with a new optimiser, in every tap"
        if position.stage <= 1:  # the lattice stage and the one after it are now one
            position.stage_steps, position.stage_seconds = position.steps, position.seconds
        position.stage = max(position.stage - 1, 0)
    logger.warning(
        "an earlier release began it; it goes on from the same weights and step, on newly "
        "drawn examples%s, and its old checkpoint is kept as %s",
        change,
        ORIGINAL,
    )
    return Checkpoint(saved.format, position, arrays)


def _without_soap(arrays: list[np.ndarray]) -> list[np.ndarray]:
    """The optimisers came last, and this one began with an integer, a float and an integer."""
    kinds = "".join("-" if array.ndim else array.dtype.kind for array in arrays)
    return arrays[: kinds.index("ifi")]


def _dense_weights(arrays: list[np.ndarray], model: keras.Model) -> list[np.ndarray]:
    """The lattice trained every third tap, and coarse detail, in arrays that follow the model's."""
    model.set_weights(arrays[: len(model.weights)])
    sparse = iter(arrays[len(model.weights) :])
    for layer in leaves(model):
        if layer.name == "fc4":
            layer.set_weights([_enlarged(next(sparse)), _enlarged(next(sparse))])
    for layer in model.get_layer("local").layers[2:]:
        taps = slice(layer.kernel_size[0] // 2 % LATTICE_STRIDE, None, LATTICE_STRIDE)
        kernel = np.zeros(layer.kernel.shape, np.float32)
        kernel[taps, taps] = next(sparse)
        layer.set_weights([kernel, next(sparse)])
    return model.get_weights()


def _enlarged(weights: np.ndarray) -> np.ndarray:
    maps = tf.image.resize(weights.reshape(-1, COARSE_SIDE, COARSE_SIDE, 1), (FACE_SIZE, FACE_SIZE))
    return maps.numpy().reshape(*weights.shape[:-1], -1)
