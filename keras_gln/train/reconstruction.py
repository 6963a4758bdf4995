"""Training for the least error."""

from typing import Any, Protocol

import keras
import tensorflow as tf

from keras_gln.models.precision import bfloat16_features
from keras_gln.models.twostep import called_part
from keras_gln.train.descent import descend
from keras_gln.train.losses import Loss


class Learner(Protocol):
    """What is trained: a model, a part of it, or a stand-in that can write itself back into it."""

    network: keras.Model
    trainable_variables: list[keras.Variable]

    def predict(self, given: Any, truth: Any, step: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The result, and the part of the truth that it should match."""

    def write_back(self) -> None: ...


class WholeModel:
    def __init__(self, model: keras.Model) -> None:
        self.network = called_part(model)
        self.trainable_variables = self.network.trainable_variables

    def predict(self, given: Any, truth: Any, step: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return self.network(given, training=True), truth

    def write_back(self) -> None:
        """The model itself was trained."""


class ReconstructionTrainer:
    def __init__(
        self, learner: Learner, optimizer: keras.Optimizer, loss: Loss, bfloat16: bool
    ) -> None:
        self._learner, self._optimizer = learner, optimizer
        self._loss, self._bfloat16 = loss, bfloat16
        optimizer.build(learner.trainable_variables)
        self.optimizers = [optimizer]
        self.state = learner.trainable_variables

    def train_step(self, data: tuple[Any, Any]) -> dict[str, tf.Tensor]:
        def losses() -> tf.Tensor:
            step = tf.convert_to_tensor(self._optimizer.iterations)
            with bfloat16_features(self._learner.network, self._bfloat16):
                result, truth = self._learner.predict(*data, step)
            return self._loss(truth, result)

        return {"loss": descend(self._optimizer, self._learner.trainable_variables, losses)}

    def write_back(self) -> None:
        self._learner.write_back()

    def reset_metrics(self) -> None:
        """Each step reports its own loss."""
