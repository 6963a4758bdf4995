"""A way to train the paper's network on some 25 times as many faces a second.

If only every third tap of each local kernel is non-zero, an output pixel depends only on features
at every third row and column. So one such lattice can be trained alone, with 3x3 kernels on a ninth
of the pixels. The result is an ordinary GLN, whose other taps are then free to train.
"""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from keras_gln.spec import FACE_SIZE

STRIDE = 3
DETAIL_SIZE = 32  # the detail stream is trained coarsely, since its last layer is most of a GLN


class Lattice:
    """The sparse twin of an untrained GLN. It shares the layers that it does not thin out."""

    def __init__(self, model: keras.Model) -> None:
        self._first, *self._dense = model.get_layer("local").layers[1:]
        streams = model.layers[1]
        if isinstance(streams, keras.Model):
            self._detail = streams.get_layer("fc4")
            self._streams = self._with_coarse_detail(streams)
        else:  # LN-only has a fixed enlargement here
            self._detail, self._streams = None, streams
        self.network = keras.Sequential(
            [keras.Input((None, None, self._first.filters)), *map(_thinned, self._dense)]
        )
        self.trainable_variables = [
            variable
            for layer in (self._streams, self._first, self.network)
            for variable in layer.trainable_variables
        ]

    def predict(
        self, small: tf.Tensor, truth: tf.Tensor, step: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The result and the truth on one lattice. The nine take turns."""
        top, left = step // STRIDE % STRIDE, step % STRIDE
        margin = self._first.kernel_size[0] // 2
        padded = tf.pad(self._streams(small), [[0, 0], [margin, margin], [margin, margin], [0, 0]])
        features = tf.nn.conv2d(padded[:, top:, left:], self._first.kernel, STRIDE, "VALID")
        features = tf.nn.relu(tf.nn.bias_add(features, self._first.bias))
        return self.network(features), truth[:, top::STRIDE, left::STRIDE]

    def write_back(self) -> None:
        """Make the GLN compute on every lattice what the twin computes on one."""
        for dense, sparse in zip(self._dense, self.network.layers, strict=True):
            kernel = np.zeros(dense.kernel.shape, np.float32)
            kernel[_taps(dense)] = sparse.kernel.numpy()
            dense.set_weights([kernel, sparse.bias.numpy()])
        if self._detail is not None:
            self._detail.set_weights(list(map(_enlarged, self._coarse_detail.get_weights())))

    def _with_coarse_detail(self, streams: keras.Model) -> keras.Model:
        self._coarse_detail = layers.Dense(DETAIL_SIZE**2, dtype="float32")
        coarse = layers.Reshape((DETAIL_SIZE, DETAIL_SIZE, 1), dtype="float32")(
            self._coarse_detail(self._detail.input)
        )
        detail = layers.Resizing(FACE_SIZE, FACE_SIZE, dtype="float32")(coarse)
        both = layers.Concatenate(dtype="float32")([streams.get_layer("deconv").output, detail])
        return keras.Model(streams.input, both)


def _taps(convolution: layers.Conv2D) -> tuple[slice, slice]:
    along = slice(convolution.kernel_size[0] // 2 % STRIDE, None, STRIDE)
    return along, along


def _thinned(dense: layers.Conv2D) -> layers.Conv2D:
    kernel = dense.kernel.numpy()[_taps(dense)]
    # Fewer taps need larger weights to keep the signal's size. Filter 0 just carries the picture.
    kernel[..., 1:] *= dense.kernel_size[0] / len(kernel)
    sparse = layers.Conv2D.from_config(dense.get_config() | {"kernel_size": len(kernel)})
    sparse.build((None, None, None, kernel.shape[2]))
    sparse.set_weights([kernel, dense.bias.numpy()])
    return sparse


def _enlarged(weights: np.ndarray) -> np.ndarray:
    maps = tf.image.resize(weights.reshape(-1, DETAIL_SIZE, DETAIL_SIZE, 1), (FACE_SIZE, FACE_SIZE))
    return maps.numpy().reshape(*weights.shape[:-1], -1)
