"""Runs a stage under `fit`, on every worker in step with the others."""

from threading import Event

import keras

from keras_gln.train.chief import Follower
from keras_gln.train.cluster import Cluster
from keras_gln.train.folder import check_finite
from keras_gln.train.interruption import stop_if_asked
from keras_gln.train.stages import Stage
from keras_gln.train.trainer import Trainer

EPOCH_STEPS = 300  # all that an epoch does here is restart the logged means
ENDLESS = 10**9


def train_stage(
    stage: Stage, model: keras.Model, step: int, cluster: Cluster, role: Follower, stop: Event
) -> int:
    """Train from `step` until the stage's budget is spent, and return the step reached."""
    with cluster.strategy.scope():
        trainer = stage.make_trainer()
    callback = StageCallback(stage, trainer, step, cluster, role, stop)
    with role.overseeing(stage, trainer.state(model)):
        cluster.share(trainer.state(model))
        callback.confer()
        if not trainer.stop_training:
            trainer.fit(
                cluster.distribute(stage.batches, step, stage.recipe.batch_size),
                epochs=ENDLESS,
                steps_per_epoch=EPOCH_STEPS,
                callbacks=[callback],
                shuffle=False,
                verbose=0,
            )
    return callback.step


class StageCallback(keras.callbacks.Callback):
    """Between steps, the workers learn how far the chief has come, and whether any must stop."""

    def __init__(
        self,
        stage: Stage,
        trainer: Trainer,
        step: int,
        cluster: Cluster,
        role: Follower,
        stop: Event,
    ) -> None:
        super().__init__()
        self.set_model(trainer)
        self.step = step
        self._schedule, self._cluster, self._role = stage.recipe.schedule, cluster, role
        self._asked_to_stop = stop
        self._full_rates = [_rate(each) for each in trainer.optimizers]

    def on_train_batch_end(self, batch: int, logs: dict[str, float]) -> None:
        check_finite(list(logs.values()), self.step)
        self.step += 1
        self._role.count_step(logs | {"learning_rate": _rate(self.model.optimizer)})
        self.confer()

    def confer(self) -> None:
        progress, stops = self._cluster.total([self._role.review(), self._asked_to_stop.is_set()])
        if stops:
            self._asked_to_stop.set()
            self._role.save()
            self._cluster.meet()  # nobody leaves before the chief has saved
            stop_if_asked(self._asked_to_stop, self.step)
        for optimizer, rate in zip(self.model.optimizers, self._full_rates, strict=True):
            steps = int(optimizer.iterations.numpy())  # its own, so that a new one warms up
            optimizer.learning_rate = rate * self._schedule(steps, progress)
        self.model.stop_training = progress >= 1


def _rate(optimizer: keras.Optimizer) -> float:
    return float(optimizer.learning_rate.numpy())
