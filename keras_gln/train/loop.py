"""The training loop."""

import sys
import time
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Protocol

import keras
import tensorflow as tf
from tqdm import tqdm

from keras_gln.hardware import has_bfloat16
from keras_gln.models.precision import bfloat16_features
from keras_gln.train.monitor import Monitor, check_finite
from keras_gln.train.recipes import Budget, Recipe
from keras_gln.train.soap import Soap

LOG_EVERY = 20  # steps
BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


class Learner(Protocol):
    """What a stage trains: a model, or a cheaper stand-in that can write itself back into it."""

    network: keras.Model
    trainable_variables: list[keras.Variable]

    def predict(self, small: tf.Tensor, truth: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The result, and the part of the truth that it should match."""

    def write_back(self) -> None: ...


class WholeModel:
    def __init__(self, model: keras.Model) -> None:
        self.network = model
        self.trainable_variables = model.trainable_variables

    def predict(self, small: tf.Tensor, truth: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return self.network(small, training=True), truth

    def write_back(self) -> None:
        """The model itself was trained."""


def train_stage(
    name: str,
    learner: Learner,
    recipe: Recipe,
    budget: Budget,
    batches: Iterator[tuple[tf.Tensor, tf.Tensor]],
    monitor: Monitor,
    first_step: int,
) -> int:
    """Train until the budget is spent, and return the number of steps taken."""
    variables = learner.trainable_variables
    optimizer = recipe.optimizer(weight_decay=recipe.weight_decay)
    optimizer.build(variables)
    narrow = recipe.shortcuts and _trains_in_bfloat16()

    @tf.function(reduce_retracing=True)
    def train_step(small: tf.Tensor, truth: tf.Tensor, learning_rate: tf.Tensor) -> tf.Tensor:
        with (
            tf.GradientTape() as tape,
            bfloat16_features(learner.network) if narrow else nullcontext(),
        ):
            result, truth = learner.predict(small, truth)
            loss = tf.reduce_mean(recipe.loss(truth, result))
        optimizer.learning_rate = learning_rate
        optimizer.apply(tape.gradient(loss, variables), variables)
        return loss

    step, start = 0, time.monotonic()
    progress = budget.progress(0, 0)
    # Off a terminal each redraw lands in a log, so there are few.
    with tqdm(desc=name, total=1.0, bar_format=BAR, mininterval=1 if _on_terminal() else 30) as bar:
        while progress < 1:
            rate = recipe.learning_rate * recipe.schedule(step, progress)
            loss = float(train_step(*next(batches), tf.constant(rate, tf.float32)))
            check_finite(loss, first_step + step)
            step += 1
            if isinstance(optimizer, Soap) and optimizer.is_stale(step):
                optimizer.refresh_bases()
            if step % LOG_EVERY == 1:
                monitor.log(first_step + step, loss=loss, learning_rate=rate)
            progress = budget.progress(step, time.monotonic() - start)
            if monitor.is_due or progress == 1:
                learner.write_back()
                monitor.validate(first_step + step)
            scores = f"val {monitor.psnr:.2f} dB, bicubic {monitor.bicubic_psnr:.2f} dB"
            bar.set_postfix_str(
                f"step {first_step + step}, {scores.replace('nan', '--')}", refresh=False
            )
            bar.update(progress - bar.n)
    return step


def _on_terminal() -> bool:
    return sys.stderr.isatty()


def _trains_in_bfloat16() -> bool:
    gpus = tf.config.list_physical_devices("GPU")
    if not gpus:
        return has_bfloat16()
    return tf.config.experimental.get_device_details(gpus[0]).get("compute_capability", (0,)) >= (
        8,
    )
