"""Training for the least error."""

import keras
import tensorflow as tf

from keras_gln.models.precision import Forward, forward_pass
from keras_gln.train.losses import Loss
from keras_gln.train.trainer import Logs, Trainer, descend


class ReconstructionTrainer(Trainer):
    """A `teacher`'s result stands in for half of the truth, much of which no input reveals."""

    def __init__(
        self, generator: keras.Model, loss: Loss, bfloat16: bool, teacher: Forward | None = None
    ) -> None:
        super().__init__(generator, name="reconstruction_trainer")
        self._generate = forward_pass(generator, bfloat16, training=True)
        self._error, self._teacher = loss, teacher
        self.build(generator.input_shape)

    def train_step(self, data: tuple[tf.Tensor, tf.Tensor]) -> Logs:
        small, truth = data
        target = truth if self._teacher is None else (truth + self._teacher(small)) / 2
        loss = descend(
            self.optimizer, self.generator, lambda: self._error(target, self._generate(small))
        )
        return self._as_logs({"loss": loss})
