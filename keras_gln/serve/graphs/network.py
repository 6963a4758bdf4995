"""The one part of an export that belongs on a GPU: a loop that runs the network on windows.

Windows of every size go there together in one flat tensor, and come back in another, so no turn
waits for a copy. A turn takes a bounded batch, so the network's memory does not grow with a call.
"""

from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

from keras_gln.media.pixels import luma, quantise
from keras_gln.models.specs import spec_of
from keras_gln.runtime.tensorflow import Graph
from keras_gln.serve.graphs.bicubic import resize, without_resize_op

HOST = "/device:CPU:0"
TURN_PIXELS = 32 * 128**2  # of the results of one batch, unless a single window has more

VALUES = tf.TensorSpec([None], tf.uint8)
SIDES = tf.TensorSpec([None, 2], tf.int32)


def window_network(model: keras.Model) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
    """From RGB windows' values and sides to their results' values. It holds the weights once."""
    network, scale = _in_colour(model), spec_of(model).scale

    def enlarge(values: tf.Tensor, sides: tf.Tensor) -> tf.Tensor:
        with tf.device(HOST):
            batches = _batches(sides, TURN_PIXELS // scale**2)
        # A loop keeps each tensor that it reads where that was made, so both cross over here.
        pixels, batches = tf.cast(values, tf.float32) / 255, tf.identity(batches)

        def run(number: tf.Tensor) -> list[tf.Tensor]:
            start, count, height, width = (batches[number, column] for column in range(4))
            batch = pixels[start : start + count * height * width * 3]
            enlarged = network(tf.reshape(batch, (count, height, width, 3)))
            return [quantise(tf.reshape(enlarged, [-1]), ops=keras.ops)]

        # A GPU has no kernels for arrays of uint8.
        (results,) = collected(run, tf.shape(batches)[0], [tf.TensorSpec([None], tf.float32)])
        return tf.cast(results.concat(), tf.uint8)

    return tf.function(enlarge, input_signature=[VALUES, SIDES], autograph=False)


def _in_colour(model: keras.Model) -> Graph:
    network, spec = without_resize_op(model), spec_of(model)
    if spec.channels == 3:
        return network

    def on_luma(low_res: tf.Tensor) -> tf.Tensor:
        grey = luma(low_res)
        return network(grey) + resize(low_res - grey, spec.scale * tf.shape(low_res)[1:3])

    return on_luma


def _batches(sides: tf.Tensor, most_pixels: int) -> tf.Tensor:
    """The first value, count, height and width of each batch of like windows in a row."""
    numbers, pixels = tf.range(tf.shape(sides)[0]), sides[:, 0] * sides[:, 1]
    is_unlike = tf.concat([[True], tf.reduce_any(sides[1:] != sides[:-1], 1)], 0)
    row_start = tf.gather(numbers[is_unlike], tf.cumsum(tf.cast(is_unlike, tf.int32)) - 1)
    firsts = numbers[(numbers - row_start) % tf.maximum(1, most_pixels // pixels) == 0]
    counts = tf.concat([firsts[1:], numbers[-1:] + 1], 0) - firsts
    starts = tf.gather(tf.cumsum(3 * pixels, exclusive=True), firsts)
    return tf.concat([starts[:, None], counts[:, None], tf.gather(sides, firsts)], 1)


def collected(
    step: Callable[[tf.Tensor], Sequence[tf.Tensor]],
    turns: tf.Tensor,
    kinds: Sequence[tf.TensorSpec],
) -> list[tf.TensorArray]:
    """An array for each of `step`'s results. Turns never overlap, so neither does their memory."""

    def turn(number: tf.Tensor, arrays: list[tf.TensorArray]) -> tuple[tf.Tensor, object]:
        results = zip(arrays, step(number), strict=True)
        return number + 1, [array.write(number, result) for array, result in results]

    empty = [
        tf.TensorArray(kind.dtype, turns, infer_shape=False, element_shape=kind.shape)
        for kind in kinds
    ]
    _, arrays = tf.while_loop(
        lambda number, _: number < turns, turn, (0, empty), parallel_iterations=1
    )
    return arrays
