"""What to optimise, and how."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import keras

from keras_gln.models.discriminators import paper_discriminator, patch_discriminator
from keras_gln.spec import FACE_SIZE
from keras_gln.train.losses import Loss, log_mse, mse

WARM_UP_STEPS = 40
DECAY_SHARE = 0.8


def warm_up_and_decay(step: int, progress: float) -> float:
    return min((step + 1) / WARM_UP_STEPS, 1, (1 - progress) / DECAY_SHARE)


def constant(step: int, progress: float) -> float:
    return 1


@dataclass(frozen=True)
class Adversary:
    discriminator: Callable[[int], keras.Model]  # given the pictures' channels
    optimizer: Callable[[], keras.Optimizer]
    edge_weight: float = 0.0


PAPER_ADVERSARY = Adversary(paper_discriminator, partial(keras.optimizers.SGD, 1e-2, momentum=0.9))
PATCH_ADVERSARY = Adversary(
    patch_discriminator, partial(keras.optimizers.Adam, 1e-3, beta_1=0.5), edge_weight=2.5
)


@dataclass(frozen=True)
class Recipe:
    optimizer: Callable[..., keras.Optimizer]
    learning_rate: float
    batch_size: int
    weight_decay: float | None = None
    loss: Loss = log_mse
    schedule: Callable[[int, float], float] = warm_up_and_decay
    adversary: Adversary = PATCH_ADVERSARY
    # Unless it is, the rate and batch suit the network, and bfloat16 and wide crops may be used.
    is_published: bool = False

    def make_optimizer(self) -> keras.Optimizer:
        return self.optimizer(self.learning_rate, weight_decay=self.weight_decay)

    def slowed(self, factor: float) -> "Recipe":
        return replace(self, learning_rate=self.learning_rate / factor)


RECIPES = {
    "fast": Recipe(partial(keras.optimizers.Adam, beta_2=0.99), learning_rate=2e-3, batch_size=16),
    "adam": Recipe(keras.optimizers.Adam, learning_rate=1e-3, batch_size=8),
    "paper": Recipe(
        partial(keras.optimizers.SGD, momentum=0.9),
        # Equation 2 sums over pixels, where `mse` averages. With pixels taken as 0 to 255 the rate
        # would be 255**2 times this, which wrecks the network within a few steps.
        learning_rate=1e-8 * FACE_SIZE**2,
        batch_size=5,
        loss=mse,
        schedule=constant,
        adversary=PAPER_ADVERSARY,
        is_published=True,
    ),
}
