"""Ways of choosing a crop from a picture, and cutting a batch of them: zoom, tilt and exposure."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from PIL.Image import Resampling

from keras_gln.data.portraits import Portrait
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

SMALLEST_STEP = 0.9  # a picture that was enlarged further would be a soft ground truth
STEEPEST_TILT = 35


TAPS = 4
SHEAR_CRISPNESS = -0.75  # makes up for the softening of two more interpolations


class Frame(NamedTuple):
    """A square of a picture and how it is lit, as numbers, or a batch of them as tensors."""

    x: Any  # of its centre
    y: Any
    step_across: Any  # the picture's pixels to one of the crop's; negative to flip it
    step_down: Any
    tilt: Any = 0.0  # in radians, and under 45 degrees
    is_grey: Any = False
    gamma: Any = 1.0
    lift: Any = 0.0
    red: Any = 1.0  # gains
    green: Any = 1.0
    blue: Any = 1.0


Framing = Callable[[Portrait, int, np.random.Generator], Frame]  # the int is the crop's side


def aligned_framing(portrait: Portrait, side: int, rng: np.random.Generator) -> Frame:
    """A flip and a few pixels of jitter."""
    return _around_head(portrait, side, rng, zoom=rng.uniform(0.94, 1.08), wander=0.03)


def varied_framing(portrait: Portrait, side: int, rng: np.random.Generator) -> Frame:
    """Heads as people crop, tilt and light them, and parts of heads too large for one pass."""
    kind = rng.random()
    if kind < 0.55:
        frame = aligned_framing(portrait, side, rng)
    elif kind < 0.85:
        frame = _around_head(portrait, side, rng, zoom=rng.uniform(0.82, 1.2), wander=0.08)
        degrees = min(max(rng.normal(0, 13), -STEEPEST_TILT), STEEPEST_TILT)
        frame = frame._replace(tilt=math.radians(degrees))
    else:
        zoom = math.exp(rng.uniform(math.log(0.55), math.log(1.55)))
        frame = _around_head(portrait, side, rng, zoom, wander=max(0.12, 0.6 * (1 - zoom)))
    return _with_lighting(frame, portrait, rng)


def patch_framing(portrait: Portrait, side: int, rng: np.random.Generator) -> Frame:
    """Any part of the picture, pixel for pixel."""
    return _patch(portrait, side, side, rng)


def scene_framing(portrait: Portrait, side: int, rng: np.random.Generator) -> Frame:
    """Any part of the picture, either way up, and mostly reduced, to be as crisp as a photo."""
    span = round(rng.uniform(side, max(side, min(portrait.levels.shape[:2]))))
    frame = _patch(portrait, side, span, rng)
    frame = frame._replace(step_down=_maybe_flipped(frame.step_down, rng))
    if rng.random() < 0.15:  # a negative, as light text on a dark ground is
        return frame._replace(lift=1, red=-1, green=-1, blue=-1)
    return _with_lighting(frame, portrait, rng)


def _around_head(
    portrait: Portrait, side: int, rng: np.random.Generator, zoom: float, wander: float
) -> Frame:
    """A square of `zoom` heads, whose centre is off by up to `wander` heads."""
    y, x = (
        length / 2 + portrait.head * rng.uniform(-wander, wander)
        for length in portrait.levels.shape[:2]
    )
    step = max(zoom * portrait.head / side, SMALLEST_STEP)
    return Frame(x, y, _maybe_flipped(step, rng), step)


def _patch(portrait: Portrait, side: int, span: int, rng: np.random.Generator) -> Frame:
    y, x = (
        span / 2 + int(rng.integers(min(0, length - span), max(0, length - span) + 1))
        for length in portrait.levels.shape[:2]
    )
    return Frame(x, y, _maybe_flipped(span / side, rng), span / side)


def _with_lighting(frame: Frame, portrait: Portrait, rng: np.random.Generator) -> Frame:
    """Some pictures lose their colour, and some get another exposure and white balance."""
    frame = frame._replace(is_grey=rng.random() < 0.1 and portrait.has_colour)
    if rng.random() > 0.35:
        return frame
    cast = 0.05 if portrait.has_colour and not frame.is_grey else 0
    red, green, blue = rng.triangular(0.35, 1, 1.15) * rng.normal(1, cast, 3)
    gamma, lift = rng.lognormal(0, 0.22), rng.triangular(-0.04, 0, 0.2)
    return frame._replace(gamma=gamma, lift=lift, red=red, green=green, blue=blue)


def _maybe_flipped(step: float, rng: np.random.Generator) -> float:
    return -step if rng.random() < 0.5 else step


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
    high_res = tf.zeros((tf.shape(pictures)[0], side, side, tf.shape(pictures)[3]))
    is_tilted, given = frames.tilt != 0, (pictures, sizes, frames)
    high_res = for_some(~is_tilted, lambda _, *some: _upright(side, side, *some), high_res, *given)
    high_res = for_some(is_tilted, lambda _, *some: _tilted(side, *some), high_res, *given)
    high_res = for_some((frames.is_grey > 0) & (tf.shape(high_res)[3] == 3), _grey, high_res)
    is_relit = (frames.gamma != 1) | (frames.lift != 0) | (frames.green != 1)
    return whole_levels(for_some(is_relit, _relit, high_res, frames))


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


def _grey(high_res: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tf.reshape(high_res, (-1, 3)) @ LUMA_WEIGHTS.repeat(3, 1), tf.shape(high_res))


def _relit(high_res: tf.Tensor, frames: Frame) -> tf.Tensor:
    count, height, width, channels = tf.unstack(tf.shape(high_res))
    gains = tf.stack([frames.red, frames.green, frames.blue], axis=1)[:, :channels]
    logarithms = tf.math.log(tf.clip_by_value(tf.reshape(high_res, (count, height, -1)), 0.01, 255))
    gamma, lift = frames.gamma[:, None, None], frames.lift[:, None, None]
    curved = tf.exp(gamma * logarithms + (1 - gamma) * tf.math.log(255.0))
    return tf.reshape(curved * tf.tile(gains, (1, width))[:, None] + 255 * lift, tf.shape(high_res))


def _from_middle(length: tf.Tensor) -> tf.Tensor:
    """How far each pixel's centre is from the middle of a line."""
    length = tf.cast(length, tf.float32)
    return tf.range(length) - (length - 1) / 2
