"""`tf.data` pipelines of (tiny face, true face) pairs, made afresh each time they are read."""

import logging
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_gln.data.camera import CameraSource, random_camera
from keras_gln.data.folders import split_pictures
from keras_gln.data.framing import Framing, Portrait, varied_framing
from keras_gln.errors import InputError
from keras_gln.geometry import FACE_SIZE, input_size
from keras_gln.pipeline.pixels import from_levels

logger = logging.getLogger(__name__)

SMALL_FOLDER = 1000  # up to this many pictures are decoded once, and kept at a modest size


def face_dataset(
    folder: str | Path,
    scale: int = 4,
    *,
    split: str = "train",
    batch_size: int = 16,
    camera: CameraSource = random_camera,
    framing: Framing = varied_framing,
    seed: int = 0,
) -> tf.data.Dataset:
    """One epoch of (small, truth) batches of float32 luma in [0, 1], ready for `model.fit`.

    Args:
        folder: Pictures of heads, flat or in one folder per person.
        scale: 4 or 8.
        split: "train" is shuffled and augmented anew each epoch. "val" and "test" never change.
        batch_size: Faces in a batch.
        camera: Draws the `Camera` that shrinks each face.
        framing: Draws each training face from its picture.
        seed: Fixes the order and every random draw.
    """
    size = input_size(scale)
    portraits = _Portraits(split_pictures(Path(folder), split))
    training = split == "train"

    def make_pair(index: int, draw: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(abs(int(draw)))
        portrait = portraits[index]
        truth = framing(portrait, rng) if training else portrait.framed()
        return camera(rng).shoot(truth, scale, rng), from_levels(truth)

    def make_batch(indices: np.ndarray, draws: np.ndarray) -> list[np.ndarray]:
        return [
            np.stack(faces)[..., None]
            for faces in zip(*map(make_pair, indices, draws), strict=True)
        ]

    def load(indices: tf.Tensor, draws: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        small, truth = tf.numpy_function(make_batch, [indices, draws], [tf.float32, tf.float32])
        return (
            tf.ensure_shape(small, (None, size, size, 1)),
            tf.ensure_shape(truth, (None, FACE_SIZE, FACE_SIZE, 1)),
        )

    indices = tf.data.Dataset.range(len(portraits))
    if training:
        indices = indices.shuffle(len(portraits), seed=seed)
    draws = tf.data.Dataset.random(seed, rerandomize_each_iteration=training)
    batches = tf.data.Dataset.zip(indices, draws).batch(batch_size)
    return batches.map(load, num_parallel_calls=tf.data.AUTOTUNE).prefetch(2)


class _Portraits:
    """Reads pictures by index. A damaged one is named once, and its neighbour stands in for it."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._damaged: set[Path] = set()
        self._read = cache(Portrait.read) if len(paths) <= SMALL_FOLDER else Portrait.read
        self[0]  # fail now, and not from inside a pipeline, if nothing can be read

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int) -> Portrait:
        for offset in range(len(self)):
            path = self._paths[(index + offset) % len(self)]
            if path not in self._damaged:
                try:
                    return self._read(path)
                except InputError as error:
                    self._damaged.add(path)
                    logger.warning("skipping %s", error)
        raise InputError(f"{self._paths[0].parent}: none of the pictures can be read")
