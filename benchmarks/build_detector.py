"""Converts the `mtcnn` package's weights to the face detector's LiteRT graphs.

python benchmarks/build_detector.py
"""

from importlib.metadata import distribution

import joblib
import keras
import numpy as np
from keras import KerasTensor, layers, ops

from keras_gln.faces.mtcnn.cascade import SIDES, graph_path
from keras_gln.runtime.conversion import convert

POOLS = {  # the size and padding of what follows each convolution but the last
    "rnet": [(3, "same"), (3, "valid")],
    "onet": [(3, "same"), (3, "valid"), (2, "same")],
}


def weights_of(name: str) -> list[np.ndarray]:
    """For levels from 0 to 255, and with one output, the log-odds, in place of two votes."""
    path = distribution("mtcnn").locate_file(f"mtcnn/assets/weights/{name}.lz4")
    kernel, biases, *rest, votes, vote_biases = joblib.load(path)
    first = [kernel / 128, biases - kernel.sum(axis=(0, 1, 2)) * 127.5 / 128]
    return [*first, *rest, np.diff(votes), np.diff(vote_biases)]


def proposer() -> keras.Model:
    """P-net, on pixels that come in pairs along each row.

    Three channels in and ten out would leave most of a vector unit idle. So the first convolution
    computes all four places under each pooling window at once, in less than half the time.
    """
    kernel, biases, slopes, *rest = weights_of("pnet")
    moved = [np.pad(kernel, ((y, 1 - y), (x, 1 - x), (0, 0), (0, 0))) for y, x in np.ndindex(2, 2)]
    kernel = np.concatenate(moved, axis=-1).reshape(4, 2, 6, -1)
    pairs = keras.Input((None, None, 6))
    features = convolved(pairs, kernel, np.tile(biases, 4), np.tile(slopes, 4), strides=(2, 1))
    for _ in range(2):
        features = ops.maximum(*ops.split(features, 2, axis=-1))
    features = convolved(convolved(features, *rest[:3]), *rest[3:6])
    kernel, biases = joined(rest[6:])
    return keras.Model(pairs, applied(layers.Conv2D(len(biases), 1), features, kernel, biases))


def judge(name: str) -> keras.Model:
    """R-net or O-net."""
    weights = weights_of(name)
    features = crops = keras.Input((SIDES[name], SIDES[name], 3))
    for size, padding in POOLS[name]:
        features = layers.MaxPool2D(size, 2, padding)(convolved(features, *weights[:3]))
        del weights[:3]
    features = convolved(features, *weights[:3])
    kernel, biases, slopes, *heads = weights[3:]
    # The stored kernel reads its features column by column.
    kernel = kernel.reshape(*features.shape[1:], -1).swapaxes(0, 1).reshape(kernel.shape)
    # `Flatten` would look up the batch size, which XNNPACK can't do.
    code = ops.reshape(features, (-1, len(kernel)))
    code = applied(layers.PReLU(), applied(layers.Dense(len(biases)), code, kernel, biases), slopes)
    kernel, biases = joined(heads)
    return keras.Model(crops, applied(layers.Dense(len(biases)), code, kernel, biases))


def joined(heads: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate(heads[::2], axis=-1), np.concatenate(heads[1::2])


def convolved(
    features: KerasTensor,
    kernel: np.ndarray,
    biases: np.ndarray,
    slopes: np.ndarray,
    *,
    strides: tuple[int, int] = (1, 1),
) -> KerasTensor:
    convolution = layers.Conv2D(len(biases), kernel.shape[:2], strides)
    features = applied(convolution, features, kernel, biases)
    return applied(layers.PReLU(shared_axes=(1, 2)), features, slopes)


def applied(layer: keras.Layer, features: KerasTensor, *weights: np.ndarray) -> KerasTensor:
    result = layer(features)
    layer.set_weights(weights)
    return result


if __name__ == "__main__":
    graph_path("pnet").write_bytes(convert(proposer(), "int8"))
    for name in POOLS:
        graph_path(name).write_bytes(convert(judge(name), "int8", batch=None))
