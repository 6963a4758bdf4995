"""What to optimise, how, and for how long."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import keras
import tensorflow as tf

from keras_gln.geometry import FACE_SIZE
from keras_gln.train.soap import Soap

WARM_UP_STEPS = 40
DECAY_SHARE = 0.8


def mse(truth: tf.Tensor, result: tf.Tensor) -> tf.Tensor:
    """Mean squared error of each face."""
    return tf.reduce_mean(tf.square(result - truth), axis=(1, 2, 3))


def log_mse(truth: tf.Tensor, result: tf.Tensor) -> tf.Tensor:
    """Minimising this maximises mean PSNR, so hard faces do not drown out easy ones."""
    return tf.math.log(mse(truth, result) + 1e-5)  # nothing is gained past 50 dB


def warm_up_and_decay(step: int, progress: float) -> float:
    return min((step + 1) / WARM_UP_STEPS, 1, (1 - progress) / DECAY_SHARE)


def constant(step: int, progress: float) -> float:
    return 1


@dataclass(frozen=True)
class Recipe:
    optimizer: Callable[..., keras.Optimizer]
    learning_rate: float
    batch_size: int
    weight_decay: float | None = None
    loss: Callable[[tf.Tensor, tf.Tensor], tf.Tensor] = log_mse
    schedule: Callable[[int, float], float] = warm_up_and_decay
    shortcuts: bool = True  # bfloat16 and the lattice stage, wherever they apply

    def slowed(self, factor: float) -> "Recipe":
        return replace(self, learning_rate=self.learning_rate / factor)


RECIPES = {
    "fast": Recipe(Soap, learning_rate=4e-3, batch_size=16),
    "adam": Recipe(keras.optimizers.Adam, learning_rate=1e-3, batch_size=8),
    "paper": Recipe(
        partial(keras.optimizers.SGD, momentum=0.9),
        # Equation 2 sums over pixels, where `mse` averages. With pixels taken as 0 to 255 the rate
        # would be 255**2 times this, which wrecks the network within a few steps.
        learning_rate=1e-8 * FACE_SIZE**2,
        batch_size=5,
        loss=mse,
        schedule=constant,
        shortcuts=False,
    ),
}


@dataclass(frozen=True)
class Budget:
    """A number of steps and a time. Whichever runs out first ends the work."""

    steps: int | None = None
    seconds: float | None = None

    def progress(self, steps: int, seconds: float) -> float:
        """The share that is spent, from 0 to 1."""
        shares = [
            spent / limit if limit else 1.0
            for spent, limit in ((steps, self.steps), (seconds, self.seconds))
            if limit is not None
        ]
        return min(1.0, max(shares))

    def split(self, step_share: float, time_share: float) -> tuple["Budget", "Budget"]:
        steps = self.steps and int(self.steps * step_share)
        seconds = self.seconds and self.seconds * time_share
        rest = Budget(
            self.steps and self.steps - (steps or 0), self.seconds and self.seconds - (seconds or 0)
        )
        return Budget(steps, seconds), rest
