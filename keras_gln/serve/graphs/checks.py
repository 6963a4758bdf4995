"""The contract's limits, as ops. A server checks no shapes, so the graphs check their own."""

import tensorflow as tf

from keras_gln.serve.contract import (
    BYTES_RULE,
    MAX_BATCH,
    MAX_CALL_BYTES,
    MAX_CALL_PIXELS,
    shape_rule,
    sides_rule,
)
from keras_gln.spec import Spec


def checked(value: tf.Tensor, condition: tf.Tensor, *message: object) -> tf.Tensor:
    """`value`, once `condition` holds. Otherwise the call fails with INVALID_ARGUMENT."""
    assertion = tf.raw_ops.Assert(condition=condition, data=message, summarize=8)
    with tf.control_dependencies([assertion]):
        return tf.identity(value)


def checked_batch(batch: tf.Tensor, declared: tf.TensorSpec) -> tf.Tensor:
    shape = tf.raw_ops.Shape(input=batch)  # tf.shape and tf.rank would trust the signature
    sizes = declared.shape.as_list()[1:]
    # One axis more than is declared, which must be the padding.
    least = [1, *(size or 1 for size in sizes), -1]
    most = [MAX_BATCH, *(size or tf.int32.max for size in sizes), -1]
    padded = tf.concat([shape, [-1] * len(least)], 0)[: len(least)]
    fits = tf.reduce_all((padded >= least) & (padded <= most))
    return checked(batch, fits, shape_rule(declared.name, declared.shape.as_list()), shape)


def checked_bytes(files: tf.Tensor) -> tf.Tensor:
    total = tf.reduce_sum(tf.cast(tf.strings.length(files), tf.int64))
    return checked(files, total <= MAX_CALL_BYTES, BYTES_RULE, total)


def checked_sides(batch: tf.Tensor, sides: tf.Tensor, spec: Spec) -> tf.Tensor:
    """`sides` has the height and width of each picture in `batch`."""
    if spec.fixed:
        return checked(batch, tf.reduce_all(sides == spec.window), sides_rule(spec), sides)
    # Padding counts, since it can be most of a thin picture. Integers could overflow.
    padded = tf.math.ceil(tf.cast(sides, tf.float64) / spec.multiple) * spec.multiple
    pixels, most = tf.reduce_sum(padded[:, 0] * padded[:, 1]), MAX_CALL_PIXELS // spec.scale**2
    shown = tf.cast(tf.minimum(pixels, 1e18), tf.int64)
    return checked(batch, pixels <= most, sides_rule(spec), shown)
