"""`tf.data` pipelines of (low-resolution, high-resolution) pairs, made afresh on each read.

Python fetches each picture and draws its frame and its camera. Tensor operations do the rest, on
a whole batch at once.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_gln.data.camera import Camera, CameraSource, random_camera
from keras_gln.data.degradations import Shot, photograph
from keras_gln.data.folders import list_pictures, list_splits
from keras_gln.data.framing import Frame, Framing, cut, varied_framing
from keras_gln.data.portraits import Portraits, refuse_small_heads
from keras_gln.data.real_pairs import RealPairs, name_strays
from keras_gln.data.streams import StreamOrder, places, through_python
from keras_gln.data.tensors import for_some
from keras_gln.errors import InputError
from keras_gln.spec import FACE_SIZE, check_scale


def face_dataset(
    folder: str | Path,
    scale: int = 4,
    *,
    split: str = "train",
    batch_size: int = 16,
    colour: bool = True,
    low_res: str | Path | None = None,
    camera: CameraSource = random_camera,
    framing: Framing = varied_framing,
    seed: int = 0,
) -> tf.data.Dataset:
    """One epoch of (low_res, high_res) batches of float32 in [0, 1], ready for `model.fit`.

    Args:
        folder: Sharp pictures of heads, flat or in one folder per person.
        scale: 4 or 8.
        split: "train" is shuffled and augmented anew each epoch. "val" and "test" never change.
        batch_size: Faces in a batch.
        colour: RGB, or if false the one channel that a luma model takes.
        low_res: A real camera's own pictures under the same names, to use in place of `camera`.
        camera: Draws the `Camera` that degrades each face.
        framing: Draws each training face from its picture.
        seed: Fixes the order and every random draw.
    """
    low_res_folder = None if low_res is None else Path(low_res)
    (paths,) = list_splits(Path(folder), [split], skip=low_res_folder)
    if not low_res_folder:  # the whole folder, since the small pictures may all have been held out
        refuse_small_heads(list_pictures(Path(folder)))
    elif split == "train":
        name_strays(Path(folder), low_res_folder)
    varied = framing if split == "train" else None
    pairs = FacePairs(paths, scale, camera, varied, seed, colour=colour, low_res=low_res_folder)
    return pairs.epoch(batch_size)


class PairInputs(NamedTuple):
    """All that is needed to make one example."""

    picture: np.ndarray
    frame: Frame
    shot: Shot
    given: np.ndarray  # the camera's noise or, for a real pair, the low-resolution picture
    is_real: bool = False


Fetch = Callable[..., PairInputs]


class FacePairs:
    """Makes pairs whose ground truth is of `side`. With no `framing`, they never change.

    Without `check_size`, even pictures that are too small to be ground truth are used.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        scale: int,
        camera: CameraSource,
        framing: Framing | None,
        seed: int,
        *,
        colour: bool = True,
        side: int = FACE_SIZE,
        low_res: Path | None = None,
        check_size: bool = True,
    ) -> None:
        self.scale, self.camera, self.seed = check_scale(scale), camera, seed
        self.side, self.channels = side, 3 if colour else 1
        self._framing = framing
        self._whole = Frame(side / 2, side / 2, 1, 1)
        self._real = RealPairs(paths, low_res, scale, colour) if low_res else None
        if not self._real:
            self.portraits = Portraits(paths, colour, side, check_size)
        # A user's camera fails here, and not from inside a pipeline.
        if not callable(camera) or not isinstance(camera(np.random.default_rng(0)), Camera):
            raise InputError("camera= is a function that takes `rng` and returns a Camera")

    def __len__(self) -> int:
        return len(self._real or self.portraits)

    def epoch(self, batch_size: int) -> tf.data.Dataset:
        return _batches(self._keys(batch_size), self._seeded_inputs, self)

    def at_once(self) -> tuple[tf.Tensor, tf.Tensor]:
        """An epoch as one batch. It spares starting a pipeline, which takes most of a second."""
        (keys,) = self._keys(len(self)).as_numpy_iterator()
        return _make(self, *map(tf.constant, _gather(self._seeded_inputs, *keys)))

    def stream(self, first_step: int, batch_size: int, part: slice) -> tf.data.Dataset:
        """The given `part` of each batch from `first_step` on, for ever."""
        return mixed_stream({self: 1}, first_step, batch_size, part)

    def inputs(self, index: int, rng: np.random.Generator) -> PairInputs:
        if self._real:
            return self._crop(*self._real[index], rng)
        portrait = self.portraits[index]
        if self._framing:
            picture, frame = portrait.levels, self._framing(portrait, self.side, rng)
        else:
            picture, frame = portrait.framed(self.side), self._whole
        shape = self.side, self.side, 1 if frame.is_grey else picture.shape[-1]
        return PairInputs(picture, frame, *self.camera(rng).prepare(shape, self.scale, rng))

    def _keys(self, batch_size: int) -> tf.data.Dataset:
        """An epoch's batches of indices, and of a seed for each."""
        varies = self._framing is not None
        indices = tf.data.Dataset.range(len(self))
        if varies:
            indices = indices.shuffle(len(self), seed=self.seed)
        seeds = tf.data.Dataset.random(self.seed, rerandomize_each_iteration=varies)
        return tf.data.Dataset.zip(indices, seeds).batch(batch_size)

    def _seeded_inputs(self, index: int, seed: int) -> PairInputs:
        return self.inputs(index, np.random.default_rng(abs(seed)))

    def _crop(
        self, low_res: np.ndarray, high_res: np.ndarray, rng: np.random.Generator
    ) -> PairInputs:
        """Whole pixels and a flip, since resampling would change what the camera did."""
        side = self.side // self.scale
        spare = np.subtract(low_res.shape[:2], side)
        top, left = np.round(spare * (rng.random(2) if self._framing else 0.5)).astype(int)
        step = -1 if self._framing and rng.random() < 0.5 else 1
        margin = max(0, -spare.min())
        low_res = np.pad(low_res, ((margin, margin), (margin, margin), (0, 0)), "symmetric")
        low_res = low_res[margin + top :, margin + left :][:side, :side][:, ::step]
        frame = Frame(self.scale * left + self.side / 2, self.scale * top + self.side / 2, step, 1)
        return PairInputs(high_res, frame, Shot(*[0] * len(Shot._fields)), low_res, is_real=True)


def mixed_stream(
    shares: Mapping[FacePairs, float], first_step: int, batch_size: int, part: slice
) -> tf.data.Dataset:
    """As `FacePairs.stream`, from several sources of one scale, side and colour, by share."""
    sources = list(shares)
    order = StreamOrder(
        list(map(len, sources)), list(shares.values()), [sources[0].seed, sources[0].side]
    )

    def inputs(place: int) -> PairInputs:
        source, index, rng = order[place]
        return sources[source].inputs(index, rng)

    return _batches(places(first_step, batch_size, part), inputs, sources[0])


def _batches(keys: tf.data.Dataset, inputs: Fetch, like: FacePairs) -> tf.data.Dataset:
    """From batches of the arguments of `inputs` to batches of examples."""
    specs = [*cut.input_signature[:3], *photograph.input_signature[1:], tf.TensorSpec([None], bool)]
    gathered = through_python(keys, partial(_gather, inputs), specs)
    options = tf.data.Options()
    options.threading.max_intra_op_parallelism = 1  # batches run side by side, which wastes less
    return gathered.map(partial(_make, like), tf.data.AUTOTUNE).prefetch(2).with_options(options)


def _gather(inputs: Fetch, *columns: np.ndarray) -> list[np.ndarray]:
    pictures, frames, shots, given, is_real = zip(
        *map(inputs, *(column.tolist() for column in columns)), strict=True
    )
    sizes = [picture.shape[:2] for picture in pictures]
    numbers = (np.array(each, np.float32) for each in (sizes, frames, shots))
    return [_stack(pictures, np.uint8), *numbers, _stack(given, np.float32), np.array(is_real)]


def _make(like: FacePairs, *gathered: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    def finished(levels: tf.Tensor, side: int) -> tf.Tensor:
        """A batch without colour has had one channel until now."""
        pixels = tf.tile(levels / 255, (1, 1, 1, like.channels // tf.shape(levels)[3]))
        return tf.ensure_shape(pixels, (None, side, side, like.channels))

    pictures, sizes, frames, shots, given, is_real = gathered
    high_res = cut(pictures, sizes, frames, tf.constant(like.side))
    given = tf.tile(given, (1, 1, 1, tf.shape(high_res)[3] // tf.shape(given)[3]))
    low_res = for_some(
        ~is_real, lambda grain, *some: photograph(*some, grain), given, high_res, shots
    )
    return finished(low_res, like.side // like.scale), finished(high_res, like.side)


def _stack(pictures: Sequence[np.ndarray], dtype: type) -> np.ndarray:
    """Each in the top left of a place as large as the largest."""
    batch = np.zeros((len(pictures), *np.max([each.shape for each in pictures], axis=0)), dtype)
    for place, picture in zip(batch, pictures, strict=True):
        place[: picture.shape[0], : picture.shape[1]] = picture
    return batch
