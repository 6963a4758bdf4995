"""A loop in a graph, for results that differ in size."""

from collections.abc import Callable, Sequence

import tensorflow as tf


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
    return tf.while_loop(lambda number, _: number < turns, turn, (0, empty), parallel_iterations=1)[
        1
    ]
