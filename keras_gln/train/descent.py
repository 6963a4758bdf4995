"""The gradient step that every kind of training takes, on one device or on many."""

from collections.abc import Callable, Sequence

import keras
import tensorflow as tf


def descend(
    optimizer: keras.Optimizer,
    variables: Sequence[keras.Variable],
    losses_by_face: Callable[[], tf.Tensor],
) -> tf.Tensor:
    """Lower the mean loss of the global batch, and return the mean of this replica's part."""
    with tf.GradientTape() as tape:
        losses = losses_by_face()
        share = tf.nn.compute_average_loss(losses)  # the optimiser sums the replicas' gradients
    optimizer.apply(tape.gradient(share, variables), variables)
    return tf.reduce_mean(losses)
