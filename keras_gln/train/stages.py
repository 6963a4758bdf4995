"""The stages that a run goes through."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import keras
import tensorflow as tf

from keras_gln.data.dataset import FacePairs
from keras_gln.models.twostep import autoencoders_of, called_part
from keras_gln.train.adversarial import AdversarialTrainer
from keras_gln.train.architectures import Architecture
from keras_gln.train.budget import Budget
from keras_gln.train.cluster import trains_in_bfloat16
from keras_gln.train.components import (
    PICTURES_A_SECOND,
    Autoencoders,
    autoencoder_recipe,
    component_batches,
)
from keras_gln.train.lattice import Lattice
from keras_gln.train.recipes import Recipe
from keras_gln.train.reconstruction import Learner, ReconstructionTrainer, WholeModel
from keras_gln.train.settings import Settings

DEFAULT_STEPS = 10_000


class Trainer(Protocol):
    @property
    def optimizers(self) -> Sequence[keras.Optimizer]: ...

    @property
    def state(self) -> Sequence[keras.Variable]:
        """What a checkpoint needs besides the model and the optimisers."""

    def train_step(self, data: Any) -> dict[str, tf.Tensor]: ...

    def write_back(self) -> None:
        """Bring the model up to date, before it is validated."""

    def reset_metrics(self) -> None:
        """Restart the means that `train_step` reports. Every worker must take part."""


@dataclass(frozen=True)
class Stage:
    name: str
    budget: Budget
    recipe: Recipe
    make_trainer: Callable[[], Trainer]
    batches: Callable[[int, int, slice], tf.data.Dataset]  # as `FacePairs.stream`
    is_fine_tuning: bool = False
    # Such a stage starts from the best model so far, and keeps its latest rather than its best.
    trades_psnr: bool = False


def plan_stages(
    settings: Settings,
    model: keras.Model,
    architecture: Architecture,
    recipe: Recipe,
    faces: FacePairs,
) -> list[Stage]:
    """A run's stages, sharing its budget. `recipe` is that of the first."""
    budget = Budget(settings.steps or DEFAULT_STEPS)
    if settings.minutes:
        budget = Budget(settings.steps or math.inf, settings.minutes * 60)
    is_trained = bool(settings.init or settings.transfer)
    gentle = recipe if settings.init else recipe.slowed(architecture.fine_tuning_slowdown)

    def reconstruction(
        name: str, budget: Budget, recipe: Recipe, learner: Callable[[keras.Model], Learner]
    ) -> Stage:
        def make_trainer() -> Trainer:
            bfloat16 = recipe.shortcuts and trains_in_bfloat16()
            return ReconstructionTrainer(
                learner(model), recipe.make_optimizer(), recipe.loss, bfloat16
            )

        return Stage(name, budget, recipe, make_trainer, faces.stream, is_trained)

    def adversarial(budget: Budget) -> Stage:
        trainer = partial(_adversarial_trainer, called_part(model), gentle, settings)
        return Stage(
            "adversarial", budget, gentle, trainer, faces.stream, is_trained, trades_psnr=True
        )

    def components(budget: Budget) -> Stage:
        stage = reconstruction("components", budget, autoencoder_recipe(recipe), Autoencoders)
        wanted = min(budget.steps * recipe.batch_size, budget.seconds * PICTURES_A_SECOND)
        batches = partial(component_batches, model, faces, wanted)
        return replace(stage, batches=batches, trades_psnr=True)

    first, last = [], []
    if autoencoders_of(model):
        budget, rest = budget.split(step_share=0.7, time_share=0.7)
        last.append(components(rest))
    if settings.adversarial and settings.init:
        return [adversarial(budget), *last]
    if settings.adversarial:
        budget, rest = budget.split(step_share=0.8, time_share=0.8)
        last.insert(0, adversarial(rest))
    if architecture.has_lattice and recipe.shortcuts and not is_trained:
        sparse, budget = budget.split(step_share=0.99, time_share=0.75)
        first.append(reconstruction("lattice", sparse, recipe, Lattice))
    training = reconstruction("training", budget, gentle if first else recipe, WholeModel)
    return [stage for stage in (*first, training, *last) if stage.budget.steps]


def _adversarial_trainer(model: keras.Model, recipe: Recipe, settings: Settings) -> Trainer:
    adversary = recipe.adversary
    trainer = AdversarialTrainer(
        model,
        adversary.discriminator(),
        discriminator_steps=settings.discriminator_steps or adversary.discriminator_steps,
        generator_steps=settings.generator_steps or adversary.generator_steps,
        weight=settings.adversarial_weight,
        edge_weight=adversary.edge_weight,
    )
    trainer.compile(recipe.make_optimizer(), adversary.optimizer())
    return trainer
