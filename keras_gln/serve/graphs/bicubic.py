"""Bicubic resizing as two matrix products. `ResizeBicubic` has no kernel for GPUs or LiteRT."""

import keras
import tensorflow as tf

from keras_gln.data.tensors import cubic
from keras_gln.runtime.tensorflow import Graph, frozen, traced

OP = "ResizeBicubic"


def resize(pictures: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    planes = tf.transpose(pictures, (0, 3, 1, 2))
    down, across = (_weights(tf.shape(pictures)[axis + 1], size[axis]) for axis in (0, 1))
    return tf.transpose(down @ tf.matmul(planes, across, transpose_b=True), (0, 2, 3, 1))


def without_resize_op(model: keras.Model) -> Graph:
    """The frozen model, with `resize` in place of that op, whichever layer brought it."""
    function = traced(model)
    resizes = [op for op in function.graph.get_operations() if op.type == OP]
    # Without centred pixels the op uses another kernel, and is left to be refused.
    names = {op.name for op in resizes if op.get_attr("half_pixel_centers")}
    if not names:
        return frozen(model)
    graph = function.graph.as_graph_def()
    replacement = tf.function(resize, autograph=False).get_concrete_function(
        tf.TensorSpec([None] * 4), tf.TensorSpec([2], tf.int32)
    )
    graph.library.function.append(replacement.function_def)
    for node in graph.node:
        if node.name in names:
            node.op = replacement.function_def.signature.name
            node.ClearField("attr")
        # Nodes are named after their ops, and a profile should not show one that is gone.
        node.name = node.name.replace(OP, "bicubic")
        node.input[:] = [name.replace(OP, "bicubic") for name in node.input]
    source, result = function.inputs[0].name, function.outputs[0].name
    return lambda given: tf.graph_util.import_graph_def(graph, {source: given}, [result])[0]


def _weights(before: tf.Tensor, after: tf.Tensor) -> tf.Tensor:
    """Counting ones keeps it all on a GPU, where a cast size would be copied."""
    sources, targets = (tf.cumsum(tf.fill([length], 1.0)) for length in (before, after))
    centres = (targets - 0.5) * (sources[-1] / targets[-1])
    weights = cubic(centres[:, None] - (sources - 0.5))
    return weights / tf.reduce_sum(weights, 1, keepdims=True)
