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


def discriminator_loss(true_logits: tf.Tensor, reconstructed_logits: tf.Tensor) -> tf.Tensor:
    """Equation 3."""
    return (_surprise(true_logits, label=0) + _surprise(reconstructed_logits, label=1)) / 2


def adversarial_loss(reconstructed_logits: tf.Tensor) -> tf.Tensor:
    """The term that lambda weighs in equation 4."""
    return _surprise(reconstructed_logits, label=0)


def _surprise(logits: tf.Tensor, label: int) -> tf.Tensor:
    return _mean_by_face(-tf.nn.log_softmax(logits)[..., label])


def _mean_by_face(values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(values, axis=list(range(1, values.shape.rank)))
