"""From a caller's PNG or JPEG to upright RGBA pixels, and back to a PNG, inside the graph."""

import keras
import tensorflow as tf

from keras_gln.media.pixels import quantise
from keras_gln.serve.headers import is_png, jpeg_exif, orientation, read_png

OPAQUE = 255
AROUND = [[down, across] for down in (0, -1, 1) for across in (0, -1, 1)]
NOWHERE = -(2**24)  # further off than any pixel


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
        levels = quantise(resized / OPAQUE, ops=keras.ops)
        return tf.concat([enlarged, tf.cast(levels, tf.uint8)], -1)

    pixels = tf.cond(tf.reduce_all(alpha == OPAQUE), lambda: enlarged, with_alpha)
    return tf.io.encode_png(pixels, compression=1)


def _opaque(colour: tf.Tensor) -> tf.Tensor:
    return tf.concat([colour, tf.ones_like(colour[..., :1]) * OPAQUE], -1)


def _without_hidden_colours(pixels: tf.Tensor) -> tf.Tensor:
    """Gives transparent pixels the nearest visible colour. Their own would show as a fringe.

    It is found by jump flooding: each pixel asks others, ever closer by, for their nearest.
    """
    sides, is_visible = tf.shape(pixels)[:2], pixels[..., 3:] > 0
    places = tf.stack(tf.meshgrid(tf.range(sides[0]), tf.range(sides[1]), indexing="ij"), -1)

    def flood(jump: tf.Tensor, nearest: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        asked = tf.minimum(tf.maximum(places[:, :, None] + jump * AROUND, 0), sides - 1)
        offered = tf.gather_nd(nearest, asked)
        distances = tf.reduce_sum(tf.square(tf.cast(offered - places[:, :, None], tf.float32)), -1)
        best = tf.gather(offered, tf.argmin(distances, -1), batch_dims=2)
        return tf.where(jump > 1, (jump + 1) // 2, 0), best

    _, nearest = tf.while_loop(
        lambda jump, _: jump > 0,
        flood,
        (
            tf.where(tf.reduce_all(is_visible), 0, tf.reduce_max(sides) // 2),
            tf.where(is_visible, places, NOWHERE),
        ),
        parallel_iterations=1,
    )
    colour = tf.gather_nd(pixels[..., :3] * tf.cast(is_visible, tf.uint8), tf.maximum(nearest, 0))
    return tf.concat([colour, pixels[..., 3:]], -1)


def _upright(pixels: tf.Tensor, turn: tf.Tensor) -> tf.Tensor:
    def among(*turns: int) -> tf.Tensor:
        return tf.reduce_any(turn == turns)

    pixels = tf.transpose(pixels, tf.where(among(5, 6, 7, 8), (1, 0, 2), (0, 1, 2)))
    return tf.reverse(pixels, tf.range(2)[tf.stack([among(3, 4, 7, 8), among(2, 3, 6, 7)])])
