"""The three networks of MTCNN (Zhang et al., 2016), as graphs over the `mtcnn` package's weights.

That package runs them eagerly, layer by layer, which costs several times as much.
"""

from collections.abc import Callable, Sequence
from functools import cache
from importlib.metadata import distribution

import joblib
import numpy as np
import tensorflow as tf

CELL, STRIDE = 12, 2  # each proposal judges a square of this side, and they lie this far apart

Pool = tuple[int, str] | None  # size and padding

PICTURE = tf.TensorSpec((None, None, None), tf.uint8)
NUMBER = tf.TensorSpec((), tf.float32)
BOXES = tf.TensorSpec((None, 4), tf.float32)


@cache
def proposer() -> Callable[..., tuple[tf.Tensor, tf.Tensor]]:
    """From a picture and a threshold to the (row, column) and box offsets of each peak."""
    *body, offsets, offset_biases, votes, vote_biases = _weights("pnet")
    heads = np.concatenate([offsets, votes[..., 1:] - votes[..., :1]], axis=-1)
    head_biases = np.append(offset_biases, vote_biases[1] - vote_biases[0])

    @tf.function(input_signature=[PICTURE, NUMBER], autograph=False)
    def propose(picture: tf.Tensor, threshold: tf.Tensor) -> tuple[tf.Tensor, ...]:
        pixels = _normalised(tf.cast(picture[None], tf.float32))
        features = _convolutions(pixels, body, [(2, "SAME"), None, None])
        outputs = tf.nn.bias_add(tf.nn.conv2d(features, heads, 1, "VALID"), head_biases)
        scores = tf.sigmoid(outputs[..., 4:])
        # Keeping only peaks does the work of non-maximum suppression, in linear time.
        peaks = (scores >= threshold) & (scores >= tf.nn.max_pool2d(scores, 3, 1, "SAME"))
        cells = tf.where(peaks[0, ..., 0])
        return cells, tf.gather_nd(outputs[0], cells)[:, :4]

    return propose


@cache
def judge(name: str) -> Callable[..., tuple[tf.Tensor, tf.Tensor]]:
    """From a picture and boxes to scores, and to box offsets followed by any landmarks."""
    pools: list[Pool] = [(3, "SAME"), (3, "VALID"), *[(2, "SAME")] * (name == "onet"), None]
    side = 48 if name == "onet" else 24
    weights = _weights(name)
    body, (kernel, biases, slopes, *heads) = weights[: 3 * len(pools)], weights[3 * len(pools) :]

    @tf.function(input_signature=[PICTURE, BOXES], autograph=False)
    def score(picture: tf.Tensor, boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        crops = _normalised(_crops(picture, boxes, side))
        features = tf.transpose(_convolutions(crops, body, pools), (0, 2, 1, 3))
        code = _prelu(tf.reshape(features, (-1, len(kernel))) @ kernel + biases, slopes)
        outputs = code @ np.hstack(heads[::2]) + np.hstack(heads[1::2])
        return tf.nn.softmax(outputs[:, -2:])[:, 1], outputs[:, :-2]

    return score


def _weights(name: str) -> list[np.ndarray]:
    return joblib.load(distribution("mtcnn").locate_file(f"mtcnn/assets/weights/{name}.lz4"))


def _crops(picture: tf.Tensor, boxes: tf.Tensor, side: int) -> tf.Tensor:
    """Boxes are (left, top, right, bottom) edges, but the op wants the outer samples' centres."""
    inset = (boxes[:, 2:] - boxes[:, :2]) / (2 * side)
    centres = tf.concat([boxes[:, :2] + inset, boxes[:, 2:] - inset], axis=1) - 0.5
    last = tf.cast(tf.tile(tf.shape(picture)[:2] - 1, [2]), tf.float32)
    corners = tf.gather(centres, [1, 0, 3, 2], axis=1) / last
    return tf.image.crop_and_resize(
        picture[None], corners, tf.zeros(tf.shape(boxes)[:1], tf.int32), (side, side)
    )


def _normalised(pixels: tf.Tensor) -> tf.Tensor:
    shape = tf.concat([tf.shape(pixels)[:3], [3]], axis=0)
    return tf.ensure_shape(tf.broadcast_to((pixels - 127.5) / 128, shape), (None, None, None, 3))


def _convolutions(
    features: tf.Tensor, weights: Sequence[np.ndarray], pools: Sequence[Pool]
) -> tf.Tensor:
    for number, pool in enumerate(pools):
        kernel, biases, slopes = weights[3 * number : 3 * number + 3]
        features = _prelu(
            tf.nn.bias_add(tf.nn.conv2d(features, kernel, 1, "VALID"), biases), slopes
        )
        if pool:
            features = tf.nn.max_pool2d(features, pool[0], 2, pool[1])
    return features


def _prelu(features: tf.Tensor, slopes: np.ndarray) -> tf.Tensor:
    leaked = features * slopes.ravel()
    if slopes.max() < 1.02:  # then the larger of the two is the answer, or as good as
        return tf.maximum(features, leaked)
    return tf.where(features > 0, features, leaked)
