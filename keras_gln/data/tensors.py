"""Operations on batches of pictures, in which each picture has settings of its own.

A batch is (pictures, height, width, channels), in float32 levels from 0 to 255. What comes of one
picture never depends on the others, so a batch can be split among workers in any way.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf
from PIL.Image import Resampling

GAUSSIAN = -1  # one more kind of filter, beside Pillow's
REACH = {
    Resampling.NEAREST: 0.5,
    Resampling.LANCZOS: 3,
    Resampling.BILINEAR: 1,
    Resampling.BICUBIC: 2,
    Resampling.BOX: 0.5,
    Resampling.HAMMING: 1,
    GAUSSIAN: 3,
}
BATCH = tf.TensorSpec((None, None, None, None))


class Filter(NamedTuple):
    """One for each picture."""

    kind: tf.Tensor  # one of Pillow's, or GAUSSIAN
    width: tf.Tensor  # the pixels to the filter's unit, which for a Gaussian is sigma
    mirrored: tf.Tensor  # whether the picture continues past its edge, as its mirror image

    @classmethod
    def all_of(cls, kind: int, width: tf.Tensor, mirrored: bool) -> "Filter":
        return cls(tf.fill(tf.shape(width), int(kind)), width, tf.fill(tf.shape(width), mirrored))


@tf.function(
    autograph=False,
    input_signature=[
        BATCH,
        tf.TensorSpec([None]),
        tf.TensorSpec([None, None]),
        Filter(*(tf.TensorSpec([None], kind) for kind in (tf.int32, tf.float32, tf.bool))),
    ],
)
def sample_rows(
    pictures: tf.Tensor, heights: tf.Tensor, centres: tf.Tensor, filters: Filter
) -> tf.Tensor:
    """New rows at each picture's `centres`, where its first `heights` rows span 0 to that height.

    The whole batch is one sparse matrix product, which costs only the filters' taps.
    """
    kind, width, mirrored, heights = (each[:, None, None] for each in (*filters, heights))
    reach = width * tf.gather([float(REACH[each]) for each in sorted(REACH)], kind - GAUSSIAN)
    reach = tf.where(kind == GAUSSIAN, tf.math.ceil(reach), reach)
    taps = tf.floor(centres[..., None] - reach + 0.5) + tf.range(2 * tf.reduce_max(reach))
    offsets = taps + 0.5 - centres[..., None]
    used = (offsets <= reach) & (mirrored | ((taps >= 0) & (taps < heights)))
    weights = tf.where(used, _weights(offsets / width, filters.kind), 0.0)
    weights /= tf.cumsum(weights, axis=-1)[..., -1:]  # in order, so unused taps change no bit

    entries = tf.where(used)
    picture, new_row, _ = tf.unstack(entries, axis=1)
    source = tf.cast(tf.gather_nd(mirror(taps, heights), entries), tf.int64)
    count, rows, columns, channels = tf.unstack(tf.shape(pictures, tf.int64))
    new_rows = tf.shape(centres, tf.int64)[1]
    matrix = tf.raw_ops.SparseTensorToCSRSparseMatrix(  # `tf.sparse` takes eight times as long
        indices=tf.stack([picture * new_rows + new_row, picture * rows + source], axis=1),
        values=tf.gather_nd(weights, entries),
        dense_shape=count * tf.stack([new_rows, rows]),
    )
    sampled = tf.raw_ops.SparseMatrixMatMul(a=matrix, b=tf.reshape(pictures, (count * rows, -1)))
    return tf.reshape(sampled, (count, -1, columns, channels))


def transposed(pictures: tf.Tensor) -> tf.Tensor:
    return tf.transpose(pictures, (0, 2, 1, 3))


def mirror(positions: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    """Folds whole positions into 0 to `length`."""
    positions -= positions // (2 * length) * (2 * length)  # `%` is slow on floats
    return tf.minimum(positions, 2 * length - 1 - positions)


def whole_levels(pictures: tf.Tensor) -> tf.Tensor:
    """What 8 bits can hold. Halves go up, as in Pillow."""
    return tf.floor(tf.clip_by_value(pictures, 0.0, 255.0) + 0.5)


def cubic(x: tf.Tensor, a: float = -0.5) -> tf.Tensor:
    """Keys's kernel. A lower `a` is crisper."""
    x = tf.minimum(tf.abs(x), 2.0)
    return tf.where(x < 1, 1 + x * x * ((a + 2) * x - (a + 3)), a * (x - 1) * (x - 2) * (x - 2))


def for_some(
    chosen: tf.Tensor, change: Callable[..., tf.Tensor], pictures: tf.Tensor, *settings: Any
) -> tf.Tensor:
    """Calls `change` on the chosen pictures and their settings. The others cost nothing."""

    def changed() -> tf.Tensor:
        rows = tf.cast(tf.reshape(tf.where(chosen), [-1]), tf.int32)
        some = tf.nest.map_structure(lambda each: tf.gather(each, rows), (pictures, *settings))
        return tf.dynamic_stitch([tf.range(tf.size(chosen)), rows], [pictures, change(*some)])

    return tf.cond(tf.reduce_any(chosen), changed, lambda: pictures)


def _weights(x: tf.Tensor, kinds: tf.Tensor) -> tf.Tensor:
    """Within each filter's reach, and not yet summing to one."""
    return for_some(kinds != int(Resampling.BICUBIC), _rarer_weights, cubic(x), x, kinds)


def _rarer_weights(_: tf.Tensor, x: tf.Tensor, kinds: tf.Tensor) -> tf.Tensor:
    angle = math.pi * tf.maximum(tf.abs(x), 1e-9)
    sinc = tf.sin(angle) / angle
    shapes = {
        Resampling.LANCZOS: sinc * tf.sin(angle / 3) / angle,
        Resampling.BILINEAR: 1 - tf.abs(x),
        Resampling.HAMMING: sinc * (0.54 + 0.46 * tf.cos(angle)),
        GAUSSIAN: tf.exp(-0.5 * x * x),
    }
    weights = tf.ones_like(x)
    for kind, shape in shapes.items():
        weights = tf.where(kinds[:, None, None] == int(kind), shape, weights)
    return weights
