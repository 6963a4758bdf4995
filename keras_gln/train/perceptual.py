"""The adversarial stage that makes a sharp twin: L1, LPIPS and a patch discriminator."""

import keras
import tensorflow as tf

from keras_gln.models.lpips import lpips
from keras_gln.models.precision import forward_pass
from keras_gln.train.adversarial import AdversarialTrainer
from keras_gln.train.losses import Loss, adversarial_loss, mae, mse
from keras_gln.train.trainer import descend

L1_WEIGHT = 3.0
PUSH = 0.3
PUSH_STEPS = 300  # of the generator. Until then the discriminator knows too little to be heeded


def lpips_loss(bfloat16: bool = False) -> Loss:
    """Luma is compared as grey RGB."""
    distance = forward_pass(lpips(), bfloat16)

    def loss(truth: tf.Tensor, result: tf.Tensor) -> tf.Tensor:
        return distance([tf.repeat(each, 3 // each.shape[-1], -1) for each in (truth, result)])

    return loss


class PerceptualTrainer(AdversarialTrainer):
    """A discriminator's gradient swings widely in size, so no fixed weight suits it for long.

    Here each face gets it at `push` times the size of the other losses' gradient.
    """

    def __init__(
        self,
        generator: keras.Model,
        discriminator: keras.Model,
        distance: Loss,
        push: float,
        **turns: int,
    ) -> None:
        super().__init__(generator, discriminator, weight=push, **turns)
        self._distance = distance

    def _train_generator(self, small: tf.Tensor, truth: tf.Tensor) -> None:
        def surrogate() -> tf.Tensor:
            """Its gradient with respect to the result is the one that is wanted."""
            result = self.generator(small, training=True)
            return tf.reduce_sum(result * self._gradient(truth, result), axis=(1, 2, 3))

        descend(self.optimizer, self.generator, surrogate)

    def _gradient(self, truth: tf.Tensor, result: tf.Tensor) -> tf.Tensor:
        result = tf.stop_gradient(result)
        with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
            tape.watch(result)
            distance = self._distance(truth, result) + L1_WEIGHT * mae(truth, result)
            adversarial = adversarial_loss(self.discriminator(result, training=False))
        self.means["mse"].update_state(mse(truth, result))
        self.means["adversarial_loss"].update_state(adversarial)
        pull, push = (tape.gradient(loss, result) for loss in (distance, adversarial))
        trust = tf.minimum(tf.cast(self.optimizer.iterations, tf.float32) / PUSH_STEPS, 1)
        weight = trust * self.weight * tf.math.divide_no_nan(_size(pull), _size(push))
        return tf.stop_gradient(pull + weight * push)


def _size(gradient: tf.Tensor) -> tf.Tensor:
    return tf.math.reduce_euclidean_norm(gradient, axis=(1, 2, 3), keepdims=True)
