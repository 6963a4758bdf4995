"""A camera's degradations, on a batch: lens, sampling, dots, sharpening, noise, JPEG, zoom."""

import math
from functools import partial
from typing import Any, NamedTuple

import tensorflow as tf
from PIL.Image import Resampling

from keras_gln.data.tensors import (
    BATCH,
    GAUSSIAN,
    Filter,
    for_some,
    mirror,
    sample_rows,
    transposed,
    whole_levels,
)

LENS_MARGIN = 4  # low-resolution pixels, mirrored so that a blur does not wrap around
STREAK_POINTS = 200
NARROWEST_SIGMA = 0.1  # any narrower and every weight would underflow
HALO_SIGMA = 1.0
DOT_SAMPLES = 4  # across a pixel
SCREEN_TURNS = (0.0, math.pi / 3, math.pi / 6)  # of each ink's screen, as printers set them


class Shot(NamedTuple):
    """A `Camera` as numbers, or a batch of them as tensors. Lengths are in ground-truth pixels."""

    defocus: Any
    shake_down: Any
    shake_across: Any
    kind: Any
    blur: Any
    height: Any  # as taken, before any enlargement
    width: Any
    sharpening: Any
    jpeg_quality: Any  # 0 for none
    jpeg_top: Any
    jpeg_left: Any
    dot_pitch: Any  # in low-resolution pixels, or 0 for none
    dot_angle: Any
    dot_blur: Any


@tf.function(
    autograph=False, input_signature=[BATCH, tf.TensorSpec((None, len(Shot._fields))), BATCH]
)
def photograph(ground_truths: tf.Tensor, settings: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
    """Low-resolution pictures of the size of `noise`, which is added. A row is a `Shot`.

    Until it is enlarged, a picture that is taken smaller lies in the top left of its place.
    """
    shots, size = Shot(*tf.unstack(settings, axis=1)), tf.shape(noise)[1:3]
    margin = LENS_MARGIN * tf.maximum(tf.shape(ground_truths)[1] // size[0], 4)
    margin = tf.minimum(margin, tf.shape(ground_truths)[1:3])
    is_smeared = (shots.defocus > 0) | (shots.shake_down != 0) | (shots.shake_across != 0)
    ground_truths = for_some(is_smeared, partial(_smeared, margin=margin), ground_truths, shots)

    whole = [
        tf.cast(tf.fill(tf.shape(shots.kind), tf.shape(ground_truths)[n]), tf.float32)
        for n in (1, 2)
    ]
    taken = [shots.height, shots.width]
    small = _resized(ground_truths, whole, taken, size, tf.cast(shots.kind, tf.int32), shots.blur)
    small = for_some(shots.dot_pitch > 0, _halftoned, small, shots)
    small = for_some(shots.sharpening > 0, _sharpened, small, shots)
    small = whole_levels(small + noise)
    small = for_some(shots.jpeg_quality > 0, _compressed, small, shots)
    full = tf.cast(size, tf.float32)
    return for_some((shots.height < full[0]) | (shots.width < full[1]), _enlarged, small, shots)


def _smeared(pictures: tf.Tensor, shots: Shot, margin: tf.Tensor) -> tf.Tensor:
    """Defocus and shake, as one product of spectra."""
    padding = tf.pad(tf.stack([margin, margin], axis=1), [[2, 0], [0, 0]])
    planes = tf.pad(tf.transpose(pictures, (0, 3, 1, 2)), padding, "SYMMETRIC")
    count, size = tf.shape(planes)[0], tf.shape(planes)[2:]

    path = tf.stack([shots.shake_down, shots.shake_across], axis=1)[:, None]
    points = tf.cast(tf.round(path * tf.linspace(-0.5, 0.5, STREAK_POINTS)[:, None]), tf.int32)
    owners = tf.range(count)[:, None, None] + tf.zeros_like(points[..., :1])
    streaks = tf.scatter_nd(
        tf.concat([owners, points % size], axis=-1),
        tf.fill((count, STREAK_POINTS), 1 / STREAK_POINTS),
        (count, size[0], size[1]),
    )
    down, across = tf.range(size[0]), tf.range(size[1] // 2 + 1)
    cycles = (tf.minimum(down, size[0] - down)[:, None] / size[0]) ** 2 + (across / size[1]) ** 2
    spread = -2 * tf.square(math.pi * shots.defocus[:, None, None])
    defocus = tf.exp(spread * tf.cast(cycles, tf.float32))
    response = tf.signal.rfft2d(streaks) * tf.complex(defocus, 0.0)

    planes = tf.signal.irfft2d(tf.signal.rfft2d(planes) * response[:, None], size)
    inside = planes[:, :, margin[0] : -margin[0], margin[1] : -margin[1]]
    return whole_levels(tf.transpose(inside, (0, 2, 3, 1)))


def _resized(
    pictures: tf.Tensor,
    given: list[tf.Tensor],
    wanted: list[tf.Tensor],
    size: tf.Tensor,
    kinds: tf.Tensor,
    blur: tf.Tensor,
) -> tf.Tensor:
    """From each picture's `given` height and width to its `wanted` ones, in a batch of `size`.

    Pillow's filters act as in Pillow: across first, in 8 bits, and cut off at the picture's edge.
    """
    is_gaussian = kinds == GAUSSIAN

    def along(pictures: tf.Tensor, axis: int) -> tf.Tensor:
        step = given[axis] / wanted[axis]
        places = tf.minimum(tf.range(size[axis], dtype=tf.float32), wanted[axis][:, None] - 1)
        width = tf.where(kinds == int(Resampling.NEAREST), 1.0, tf.maximum(step, 1.0))
        width = tf.where(is_gaussian, tf.maximum(blur * step, NARROWEST_SIGMA), width)
        centres = (places + 0.5) * step[:, None]
        filters = Filter(kinds, width, mirrored=is_gaussian)
        return sample_rows(transposed(pictures), given[axis], centres, filters)

    narrow = for_some(~is_gaussian, whole_levels, along(pictures, 1))
    return whole_levels(along(narrow, 0))


def _halftoned(pictures: tf.Tensor, shots: Shot) -> tf.Tensor:
    """Each dot's area is its ink's share, so tones are kept."""
    size, channels = tf.shape(pictures)[1:3], tf.shape(pictures)[3]
    fine = tf.image.resize(pictures, DOT_SAMPLES * size)
    down, across = (tf.range(DOT_SAMPLES * size[n], dtype=tf.float32) / DOT_SAMPLES for n in (0, 1))
    angles = shots.dot_angle[:, None, None, None] + tf.constant(SCREEN_TURNS)[:channels]
    pitch, distance = shots.dot_pitch[:, None, None, None], 0.0
    for angle in (angles, angles + math.pi / 2):
        along = down[:, None, None] * (tf.sin(angle) / pitch) + across[:, None] * (
            tf.cos(angle) / pitch
        )
        distance += 2 * tf.abs(along - tf.round(along))
    nearer = tf.where(distance < 1, distance**2 / 2, 1 - (2 - distance) ** 2 / 2)  # share of a cell
    printed = 255 * tf.cast(fine > 255 * nearer, tf.float32)
    printed = tf.nn.avg_pool2d(printed, DOT_SAMPLES, DOT_SAMPLES, "VALID")
    return _blurred(printed, shots, shots.dot_blur)


def _blurred(pictures: tf.Tensor, shots: Shot, sigma: tf.Tensor) -> tf.Tensor:
    taken, size = [shots.height, shots.width], tf.shape(pictures)[1:3]
    return _resized(pictures, taken, taken, size, tf.fill(tf.shape(sigma), GAUSSIAN), sigma)


def _sharpened(pictures: tf.Tensor, shots: Shot) -> tf.Tensor:
    soft = _blurred(pictures, shots, tf.fill(tf.shape(shots.kind), HALO_SIGMA))
    return pictures + shots.sharpening[:, None, None, None] * (pictures - soft)


def _compressed(pictures: tf.Tensor, shots: Shot) -> tf.Tensor:
    """Through a real JPEG file, with halved chroma."""
    size = tf.shape(pictures)[1:3]

    def through_file(example: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        picture, (quality, top, left, height, width) = example[0], tf.unstack(example[1])
        picture = tf.gather(picture, mirror(tf.range(-top, height), height))
        picture = tf.gather(picture, mirror(tf.range(-left, width), width), axis=1)
        file = tf.raw_ops.EncodeJpegVariableQuality(images=picture, quality=quality)
        picture = tf.io.decode_jpeg(file, dct_method="INTEGER_ACCURATE")[top:, left:]
        return tf.pad(picture, [[0, size[0] - height], [0, size[1] - width], [0, 0]])

    numbers = shots.jpeg_quality, shots.jpeg_top, shots.jpeg_left, shots.height, shots.width
    examples = tf.cast(pictures, tf.uint8), tf.cast(tf.stack(numbers, axis=1), tf.int32)
    return tf.cast(tf.map_fn(through_file, examples, fn_output_signature=tf.uint8), tf.float32)


def _enlarged(pictures: tf.Tensor, shots: Shot) -> tf.Tensor:
    size, count = tf.shape(pictures)[1:3], tf.shape(shots.kind)
    full = [tf.fill(count, tf.cast(size[axis], tf.float32)) for axis in (0, 1)]
    kinds = tf.fill(count, int(Resampling.BICUBIC))
    return _resized(pictures, [shots.height, shots.width], full, size, kinds, shots.blur)
