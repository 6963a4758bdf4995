"""The training loop, which every worker runs in step with the others."""

import time
from functools import partial
from threading import Event
from typing import Any

import keras
import tensorflow as tf

from keras_gln.errors import Interrupted
from keras_gln.train.budget import Position
from keras_gln.train.chief import Follower, stage_variables
from keras_gln.train.cluster import Cluster
from keras_gln.train.folder import check_finite
from keras_gln.train.soap import Soap
from keras_gln.train.stages import Stage

MEAN_STEPS = 300


def train_stage(
    stage: Stage,
    model: keras.Model,
    position: Position,
    cluster: Cluster,
    role: Follower,
    asked_to_stop: Event,
) -> None:
    """Train from `position`, moving it along, until the stage's budget is spent."""
    strategy = cluster.strategy
    with strategy.scope():
        trainer = stage.make_trainer()
    full_rates = [float(optimizer.learning_rate.numpy()) for optimizer in trainer.optimizers]

    @tf.function(autograph=False, reduce_retracing=True)
    def train_step(batch: Any, pace: tf.Tensor) -> dict[str, tf.Tensor]:
        for optimizer, rate in zip(trainer.optimizers, full_rates, strict=True):
            optimizer.learning_rate = pace * rate
        logs = strategy.run(trainer.train_step, (batch,))
        return {name: strategy.reduce("MEAN", value, axis=None) for name, value in logs.items()}

    with role.overseeing(stage, trainer):
        cluster.share(stage_variables(model, trainer))
        progress = stage.budget.progress(position.stage_steps, position.stage_seconds)
        remaining = partial(stage.batches, position.steps)
        batches = iter(cluster.distribute(remaining, stage.recipe.batch_size))
        clock = time.monotonic()
        while progress < 1:
            pace = stage.recipe.schedule(position.stage_steps, progress)
            logs = train_step(next(batches), tf.constant(pace, tf.float32))
            logs = {name: float(value) for name, value in logs.items()}
            check_finite(list(logs.values()), position)
            if position.stage_steps % MEAN_STEPS == MEAN_STEPS - 1:
                trainer.reset_metrics()
            for optimizer in trainer.optimizers:
                if isinstance(optimizer, Soap):
                    optimizer.refresh_if_stale()

            # Workers go by the chief's clock, and all stop if one is asked to.
            earlier, clock = clock, time.monotonic()
            seconds, stops = cluster.total(
                [(clock - earlier) * cluster.is_chief, asked_to_stop.is_set()]
            ).tolist()
            position.count_step(seconds)
            progress = stage.budget.progress(position.stage_steps, position.stage_seconds)
            role.after_step(logs | {"learning_rate": pace * full_rates[0]}, progress, stops > 0)
            if stops:
                cluster.meet()  # nobody leaves before the chief has saved
                raise Interrupted(f"stopped at step {position.steps}; the same command resumes it")
