"""Each loss gives one value a face. Equations are those of Tuzel, Taguchi and Hershey (2016)."""

from collections.abc import Callable

import tensorflow as tf

Loss = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


def mse(truth: tf.Tensor, result: tf.Tensor) -> tf.Tensor:
    """Equation 2, but averaged over pixels where the paper sums."""
    return _mean_by_face(tf.square(result - truth))


def log_mse(truth: tf.Tensor, result: tf.Tensor) -> tf.Tensor:
    """Minimising this maximises mean PSNR, so hard faces do not drown out easy ones."""
    return tf.math.log(mse(truth, result) + 5e-5)  # or blurred faces, at 43 dB and up, would rule


def edge_loss(truth: tf.Tensor, result: tf.Tensor) -> tf.Tensor:
    """Asks for edges as steep as the true ones, most of all around the eyes, nose and mouth.

    MSE flattens an edge whose place is unsure. This does not care which way a slope faces.
    """
    error = tf.square(_steepness(result) - _steepness(truth))
    window = 2 * tf.signal.hann_window(error.shape[1])
    return _mean_by_face(error * (window[:, None] * window)[..., None])


def discriminator_loss(true_logits: tf.Tensor, reconstructed_logits: tf.Tensor) -> tf.Tensor:
    """Equation 3."""
    return (_surprise(true_logits, label=0) + _surprise(reconstructed_logits, label=1)) / 2


def adversarial_loss(reconstructed_logits: tf.Tensor) -> tf.Tensor:
    """The term that lambda weighs in equation 4."""
    return _surprise(reconstructed_logits, label=0)


def _steepness(faces: tf.Tensor) -> tf.Tensor:
    falling, rising = faces[:, 1:, 1:] - faces[:, :-1, :-1], faces[:, :-1, 1:] - faces[:, 1:, :-1]
    return tf.sqrt(tf.square(falling) + tf.square(rising) + 1e-4)  # too faint a slope is noise


def _surprise(logits: tf.Tensor, label: int) -> tf.Tensor:
    return _mean_by_face(-tf.nn.log_softmax(logits)[..., label])


def _mean_by_face(values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(values, axis=list(range(1, values.shape.rank)))
