"""What to optimise, and how."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import keras

from keras_gln.models.discriminators import paper_discriminator, patch_discriminator
from keras_gln.spec import FACE_SIZE
from keras_gln.train.losses import Loss, log_mse, mse
from keras_gln.train.soap import Soap

WARM_UP_STEPS = 40
DECAY_SHARE = 0.8


def warm_up_and_decay(step: int, progress: float) -> float:
    return min((step + 1) / WARM_UP_STEPS, 1, (1 - progress) / DECAY_SHARE)


def constant(step: int, progress: float) -> float:
    return 1


@dataclass(frozen=True)
class Adversary:
    discriminator: Callable[[], keras.Model]
    optimizer: Callable[[], keras.Optimizer]
    discriminator_steps: int = 10
    generator_steps: int = 50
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
    shortcuts: bool = True  # bfloat16 and the lattice stage, wherever they apply
    adversary: Adversary = PATCH_ADVERSARY

    def make_optimizer(self) -> keras.Optimizer:
        return self.optimizer(self.learning_rate, weight_decay=self.weight_decay)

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
        adversary=PAPER_ADVERSARY,
    ),
}
