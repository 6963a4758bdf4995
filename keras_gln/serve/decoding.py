"""From a caller's PNG or JPEG to upright RGBA pixels, and back to a PNG, inside the graph."""

import keras
import tensorflow as tf

from keras_gln.media.pixels import quantise
from keras_gln.serve.headers import is_png, jpeg_exif, orientation, read_png

OPAQUE = 255
SPREAD = 8  # pixels, over which visible colours continue under transparency


def decode(file: tf.Tensor) -> tf.Tensor:
    def from_png() -> tuple[tf.Tensor, tf.Tensor]:
        png = read_png(file)
        # Asked for alpha that a file lacks, the decoder fills in 1 if the file's pixels have 1 bit.
        pixels = tf.cond(
            png.has_alpha,
            lambda: _without_hidden_colours(tf.io.decode_png(png.bare, 4)),
            lambda: _opaque(tf.io.decode_png(png.bare, 3)),
        )
        return pixels, png.exif

    def from_jpeg() -> tuple[tf.Tensor, tf.Tensor]:
        # TensorFlow's default transform is faster, and several levels away from other decoders.
        return _opaque(tf.io.decode_jpeg(file, 3, dct_method="INTEGER_ACCURATE")), jpeg_exif(file)

    pixels, exif = tf.cond(is_png(file), from_png, from_jpeg)
    return _upright(pixels, orientation(exif))


def encode(enlarged: tf.Tensor, alpha: tf.Tensor) -> tf.Tensor:
    """A PNG of these RGB pixels, with the input's `alpha` if any of it is transparent."""

    def with_alpha() -> tf.Tensor:
        resized = tf.image.resize(alpha, tf.shape(enlarged)[:2], "bicubic", antialias=True)
        return tf.concat([enlarged, _levels(resized)], -1)

    pixels = tf.cond(tf.reduce_all(alpha == OPAQUE), lambda: enlarged, with_alpha)
    return tf.io.encode_png(pixels, compression=1)


def _opaque(colour: tf.Tensor) -> tf.Tensor:
    return tf.concat([colour, tf.ones_like(colour[..., :1]) * OPAQUE], -1)


def _without_hidden_colours(pixels: tf.Tensor) -> tf.Tensor:
    """Their own would show as a fringe. Far from anything visible, they get its mean colour."""

    def filled(known: tf.Tensor, sums: tf.Tensor) -> tf.Tensor:
        return tf.where(known[..., 3:] > 0, known, tf.math.divide_no_nan(sums, sums[..., 3:]))

    # A known pixel is its colour followed by 1, and an unknown one is all zeros.
    is_visible = tf.cast(pixels[..., 3:] > 0, tf.float32)
    (known,) = tf.while_loop(
        lambda known: tf.reduce_min(known[..., 3]) == 0,
        lambda known: [filled(known, tf.nn.avg_pool2d(known, 3, 1, "SAME"))],
        [tf.concat([tf.cast(pixels[..., :3], tf.float32) * is_visible, is_visible], -1)[None]],
        maximum_iterations=SPREAD,
    )
    colour = filled(known, tf.reduce_mean(known, (1, 2), keepdims=True))[0, ..., :3]
    return tf.concat([_levels(colour), pixels[..., 3:]], -1)


def _upright(pixels: tf.Tensor, turn: tf.Tensor) -> tf.Tensor:
    def among(*turns: int) -> tf.Tensor:
        return tf.reduce_any(turn == turns)

    pixels = tf.transpose(pixels, tf.where(among(5, 6, 7, 8), (1, 0, 2), (0, 1, 2)))
    return tf.reverse(pixels, tf.range(2)[tf.stack([among(3, 4, 7, 8), among(2, 3, 6, 7)])])


def _levels(values: tf.Tensor) -> tf.Tensor:
    return tf.cast(quantise(values / 255, ops=keras.ops), tf.uint8)
