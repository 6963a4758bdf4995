"""Cuts a batch of training truths out of their pictures: zoom, tilt, flips and exposure."""

from typing import Any, NamedTuple

import tensorflow as tf
from PIL.Image import Resampling

from keras_gln.data.tensors import (
    BATCH,
    Filter,
    cubic,
    for_some,
    sample_rows,
    transposed,
    whole_levels,
)
from keras_gln.media.pixels import LUMA_WEIGHTS

TAPS = 4
SHEAR_CRISPNESS = -0.75  # makes up for the softening of two more interpolations


class Frame(NamedTuple):
    """A square of a picture and how it is lit, as numbers, or a batch of them as tensors."""

    x: Any  # of its centre
    y: Any
    step_across: Any  # the picture's pixels to one of the truth's; negative to flip it
    step_down: Any
    tilt: Any = 0.0  # in radians, and under 45 degrees
    is_grey: Any = False
    gamma: Any = 1.0
    lift: Any = 0.0
    red: Any = 1.0  # gains
    green: Any = 1.0
    blue: Any = 1.0


@tf.function(
    autograph=False,
    input_signature=[
        tf.TensorSpec(BATCH.shape, tf.uint8),
        tf.TensorSpec((None, 2)),
        tf.TensorSpec((None, len(Frame._fields))),
        tf.TensorSpec((), tf.int32),
    ],
)
def cut(pictures: tf.Tensor, sizes: tf.Tensor, settings: tf.Tensor, side: tf.Tensor) -> tf.Tensor:
    """Squares of `side`, from pictures mirrored beyond their `sizes`. A row is a `Frame`."""
    frames = Frame(*tf.unstack(settings, axis=1))
    truths = tf.zeros((tf.shape(pictures)[0], side, side, tf.shape(pictures)[3]))
    is_tilted, given = frames.tilt != 0, (pictures, sizes, frames)
    truths = for_some(~is_tilted, lambda _, *some: _upright(side, side, *some), truths, *given)
    truths = for_some(is_tilted, lambda _, *some: _tilted(side, *some), truths, *given)
    truths = for_some((frames.is_grey > 0) & (tf.shape(truths)[3] == 3), _grey, truths)
    is_relit = (frames.gamma != 1) | (frames.lift != 0) | (frames.green != 1)
    return whole_levels(for_some(is_relit, _relit, truths, frames))


def _upright(
    height: tf.Tensor, width: tf.Tensor, pictures: tf.Tensor, sizes: tf.Tensor, frames: Frame
) -> tf.Tensor:
    pixels = tf.cast(pictures, tf.float32)
    axes = (frames.y, frames.step_down, height), (frames.x, frames.step_across, width)
    for axis, (centre, step, length) in enumerate(axes):
        filters = Filter.all_of(Resampling.BICUBIC, tf.maximum(tf.abs(step), 1.0), mirrored=True)
        centres = centre[:, None] + step[:, None] * _from_middle(length)
        pixels = transposed(sample_rows(pixels, sizes[:, axis], centres, filters))
    return pixels


def _tilted(side: tf.Tensor, pictures: tf.Tensor, sizes: tf.Tensor, frames: Frame) -> tf.Tensor:
    """A turn is a stretch and two shears, each of which filters along one axis alone."""
    cos, sin = tf.cos(frames.tilt), tf.sin(frames.tilt)
    width = side + _slack(sin / cos, side)
    height = side + _slack(sin * cos, width)
    frames = frames._replace(step_across=frames.step_across * cos, step_down=frames.step_down / cos)
    stretched = _upright(height, width, pictures, sizes, frames)
    return _sheared(_sheared(stretched, sin * cos, side), -sin / cos, side)


def _slack(slopes: tf.Tensor, lines: tf.Tensor) -> tf.Tensor:
    """The rows that shearing so many columns uses up. It is even, so the middle stays put."""
    farthest = tf.reduce_max(tf.abs(slopes)) * tf.cast(lines, tf.float32) / 2
    return 2 * tf.cast(farthest, tf.int32) + TAPS + 2


def _sheared(pictures: tf.Tensor, slopes: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    """Slides each column by its slope, keeps the middle `length` rows, and transposes."""
    count, rows, columns, channels = tf.unstack(tf.shape(pictures))
    shifts = slopes[:, None] * _from_middle(columns)
    whole = tf.floor(shifts)
    first = tf.cast(whole, tf.int32) + (rows - length) // 2 - 1
    starts = (rows * tf.range(count)[:, None] + first) * columns + tf.range(columns)
    places = starts[:, None] + columns * tf.range(length + TAPS - 1)[:, None]
    slid = tf.gather(tf.reshape(pictures, (-1, channels)), places)
    slid = tf.reshape(slid, (count, -1, columns * channels))
    fractions = tf.repeat(shifts - whole, channels, axis=1)[:, None]
    filtered = tf.add_n(
        [
            slid[:, tap : tap + length] * cubic(fractions + 1 - tap, SHEAR_CRISPNESS)
            for tap in range(TAPS)
        ]
    )
    return transposed(tf.reshape(filtered, (count, length, columns, channels)))


def _grey(truths: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tf.reshape(truths, (-1, 3)) @ LUMA_WEIGHTS.repeat(3, 1), tf.shape(truths))


def _relit(truths: tf.Tensor, frames: Frame) -> tf.Tensor:
    count, height, width, channels = tf.unstack(tf.shape(truths))
    gains = tf.stack([frames.red, frames.green, frames.blue], axis=1)[:, :channels]
    logarithms = tf.math.log(tf.clip_by_value(tf.reshape(truths, (count, height, -1)), 0.01, 255))
    gamma, lift = frames.gamma[:, None, None], frames.lift[:, None, None]
    curved = tf.exp(gamma * logarithms + (1 - gamma) * tf.math.log(255.0))
    return tf.reshape(curved * tf.tile(gains, (1, width))[:, None] + 255 * lift, tf.shape(truths))


def _from_middle(length: tf.Tensor) -> tf.Tensor:
    """How far each pixel's centre is from the middle of a line."""
    length = tf.cast(length, tf.float32)
    return tf.range(length) - (length - 1) / 2
