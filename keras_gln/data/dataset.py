"""`tf.data` pipelines of (tiny face, true face) pairs, made afresh each time they are read."""

import logging
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_gln.data.camera import CameraSource, random_camera
from keras_gln.data.folders import list_splits
from keras_gln.data.framing import Framing, Portrait, varied_framing
from keras_gln.errors import InputError
from keras_gln.media.pixels import from_levels
from keras_gln.spec import FACE_SIZE, check_scale, input_size

logger = logging.getLogger(__name__)

SMALL_FOLDER = 1000  # up to this many pictures are decoded once, and kept at a modest size

MakeExample = Callable[[int, np.random.Generator], Sequence[np.ndarray]]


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
    check_scale(scale)
    (paths,) = list_splits(Path(folder), [split])
    pairs = FacePairs(paths, scale, camera, framing if split == "train" else None, seed)
    return pairs.epoch(batch_size)


class FacePairs:
    """Makes pairs from pictures. With no `framing`, they are the same on every pass."""

    def __init__(
        self,
        paths: Sequence[Path],
        scale: int,
        camera: CameraSource,
        framing: Framing | None,
        seed: int,
    ) -> None:
        self.portraits = _Portraits(paths)
        self.scale, self.camera, self.seed = scale, camera, seed
        self._framing = framing

    def epoch(self, batch_size: int) -> tf.data.Dataset:
        varies = self._framing is not None
        indices = tf.data.Dataset.range(len(self.portraits))
        if varies:
            indices = indices.shuffle(len(self.portraits), seed=self.seed)
        draws = tf.data.Dataset.random(self.seed, rerandomize_each_iteration=varies)
        keys = tf.data.Dataset.zip(indices, draws).batch(batch_size)
        return _made_from(keys, self._pair, self._shapes)

    def stream(self, first_step: int, batch_size: int, part: slice) -> tf.data.Dataset:
        count = len(self.portraits)
        return endless_batches(
            self._pair, self._shapes, count, self.seed, first_step, batch_size, part
        )

    @property
    def _shapes(self) -> list[tuple[int, ...]]:
        return [(side, side, 1) for side in (input_size(self.scale), FACE_SIZE)]

    def _pair(self, index: int, rng: np.random.Generator) -> Sequence[np.ndarray]:
        portrait = self.portraits[index]
        truth = self._framing(portrait, rng) if self._framing else portrait.framed()
        small = self.camera(rng).shoot(truth, self.scale, rng)
        return small[..., None], from_levels(truth)[..., None]


def endless_batches(
    make: MakeExample,
    shapes: Sequence[tuple[int, ...]],
    count: int,
    seed: int,
    first_step: int,
    batch_size: int,
    part: slice,
) -> tf.data.Dataset:
    """The given `part` of each batch from `first_step` on, out of `count` shuffled sources.

    An example depends on nothing but its place in the stream, so a run sees the same ones however
    often it is resumed and however many workers share it.
    """

    @lru_cache(maxsize=2)
    def order(epoch: int) -> np.ndarray:
        return np.random.default_rng([seed, epoch]).permutation(count)

    def make_at(place: int, rng: np.random.Generator) -> Sequence[np.ndarray]:
        return make(order(place // count)[place % count], rng)

    def keys(step: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        places = step * batch_size + np.arange(batch_size)[part]
        return places, places + (seed << 32)

    return _made_from(tf.data.Dataset.counter(first_step).map(keys), make_at, shapes)


def _made_from(
    keys: tf.data.Dataset, make: MakeExample, shapes: Sequence[tuple[int, ...]]
) -> tf.data.Dataset:
    """Turn batches of (index, random seed) into batches of examples."""

    def make_batch(indices: np.ndarray, draws: np.ndarray) -> list[np.ndarray]:
        generators = (np.random.default_rng(abs(int(draw))) for draw in draws)
        return [np.stack(parts) for parts in zip(*map(make, indices, generators), strict=True)]

    def load(indices: tf.Tensor, draws: tf.Tensor) -> tuple[tf.Tensor, ...]:
        batch = tf.numpy_function(make_batch, [indices, draws], [tf.float32] * len(shapes))
        return tuple(map(tf.ensure_shape, batch, [(None, *shape) for shape in shapes]))

    return keys.map(load, num_parallel_calls=tf.data.AUTOTUNE).prefetch(2)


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
