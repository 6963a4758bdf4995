"""Rewrites an unfinished run of format 1, whose networks, stages and optimiser have changed."""

import logging
import zipfile
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_gln.models.specs import leaves
from keras_gln.presets.cards import cards
from keras_gln.spec import FACE_SIZE
from keras_gln.train.folder import Checkpoint, RunFolder
from keras_gln.train.settings import TrainingSettings

logger = logging.getLogger(__name__)

LUMA_NETWORKS = Path(__file__).with_name("luma-networks.zip")  # Keras's JSON, with no weights
MILD_CAMERAS = {"realistic": "mild", "scene": "mild-scene"}
LATTICE_NETWORKS = (None, "paper", "gln6", "gln4", "ln-only")
LATTICE_STRIDE = 3
COARSE_SIDE = 32
ORIGINAL = "checkpoint-format-1.npz"


def migrate(
    folder: RunFolder, settings: TrainingSettings, model: keras.Model, usual_camera: str
) -> None:
    """Each step replaces one file whole, and the record goes last. So after a kill it starts over.

    Args:
        folder: Claimed, and with a checkpoint. A run of the present format is left as it is.
        settings: The command that began the run.
        model: What those settings build today. It may be given the run's weights.
        usual_camera: That network's, by name.
    """
    if folder.format != 1:
        return
    saved = folder.read_checkpoint()
    if saved and saved.format == 1:
        folder.keep_copy(folder.checkpoint, ORIGINAL)
        with folder.blaming_checkpoint():
            saved = _migrated(saved, settings, model)
        folder.write_checkpoint(saved)
    folder.set_overrides(_overrides(settings, model, usual_camera))


def _overrides(settings: TrainingSettings, model: keras.Model, usual_camera: str) -> dict[str, Any]:
    """No camera was harsh then, no head too small, and `face` and `photo` were luma networks."""
    cameras = [MILD_CAMERAS.get(name, name) for name in settings.camera or [usual_camera]]
    overrides: dict[str, Any] = {"camera": cameras, "allow_small_heads": True}
    network = zipfile.Path(LUMA_NETWORKS, f"{model.name}.json")
    if network.exists() and settings.init in (None, *cards()):
        overrides["network"] = network.read_text()
    return overrides


def _migrated(saved: Checkpoint, settings: TrainingSettings, model: keras.Model) -> Checkpoint:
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
        "an earlier release began this run; it goes on from the same weights and step, on new "
        "examples%s, and its old checkpoint is kept as %s",
        change,
        ORIGINAL,
    )
    return Checkpoint(position, arrays, is_complete=False)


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
