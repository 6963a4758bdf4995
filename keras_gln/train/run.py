"""A training run, from settings to a saved model."""

import hashlib
import logging
import os
from contextlib import ExitStack
from dataclasses import asdict, astuple, fields
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from keras_gln.data.dataset import FacePairs
from keras_gln.data.download import default_faces
from keras_gln.data.folders import VALIDATION_PICTURES, list_splits
from keras_gln.errors import InputError
from keras_gln.presets.loading import model_path, model_scale
from keras_gln.spec import check_scale
from keras_gln.train.budget import Position
from keras_gln.train.chief import Chief, Follower
from keras_gln.train.choices import chosen_camera, chosen_recipe, starting_model
from keras_gln.train.cluster import Cluster
from keras_gln.train.folder import Outcome, RunFolder
from keras_gln.train.interruption import deferred_signals
from keras_gln.train.loop import train_stage
from keras_gln.train.monitor import Monitor
from keras_gln.train.settings import Settings
from keras_gln.train.stages import plan_stages

logger = logging.getLogger(__name__)


class Run:
    """Making one checks the settings, and writes nothing."""

    def __init__(self, settings: Settings, validation_faces: int = VALIDATION_PICTURES) -> None:
        self._cluster = Cluster()
        keras.utils.set_random_seed(settings.seed)
        with self._cluster.strategy.scope():
            self.model, architecture = starting_model(settings)
        scale = check_scale(model_scale(self.model), settings.scale, settings.init)
        recipe = chosen_recipe(settings, architecture, self._cluster.replicas)
        camera, framing = chosen_camera(settings, architecture)

        data = settings.data or default_faces()
        out = settings.out or Path("runs", self.model.name)
        train, val = list_splits(data, ["train", "val"], skip=out)
        faces = FacePairs(train, scale, camera, framing, settings.seed)
        self._validation = FacePairs(
            val[:validation_faces], scale, camera, None, settings.seed
        ).epoch(validation_faces)
        self._stages = plan_stages(settings, self.model, architecture, recipe, faces)
        self._folder = RunFolder(out, _identity(settings, scale, data, train))

    def train(self) -> Outcome | None:
        """Start or resume the run. Only the chief gets its outcome."""
        outcome = None
        try:
            if self._cluster.is_chief:
                outcome = self._lead()
            else:
                self._follow()
            self._cluster.meet()  # the chief would abort if another worker left while it saved
        except (tf.errors.UnavailableError, tf.errors.AbortedError) as error:
            raise ConnectionError(
                "lost another worker; the same command resumes the run"
            ) from error
        return outcome

    def _lead(self) -> Outcome:
        with ExitStack() as stack:
            try:
                stack.enter_context(self._folder.claimed())
                if outcome := self._folder.outcome():
                    logger.warning("%s is already finished", self._folder.path)
                    self._start_together(Position(stage=len(self._stages)))
                    return outcome
                monitor = Monitor(self.model, self._validation, self._folder)
                chief = Chief(self.model, monitor, self._folder)
            except (InputError, OSError):
                self._start_together(Position(stage=-1))
                raise
            position = chief.position
            if position.steps:
                logger.warning("resuming %s from step %d", self._folder.path, position.steps)
            self._start_together(position)
            self._train_from(position, chief)
            outcome = Outcome(
                self._folder.model,
                position.steps,
                position.seconds / 60,
                position.kept_psnr,
                monitor.bicubic_psnr,
            )
            self._folder.finish(outcome)
            return outcome

    def _follow(self) -> None:
        position = self._start_together(Position())
        if position.stage < 0:
            raise InputError("the chief refused this run; its log says why")
        self._train_from(position, Follower())

    def _start_together(self, position: Position) -> Position:
        """The chief's position, on every worker."""
        values = self._cluster.from_chief(astuple(position))
        kinds: list[Any] = [field.type for field in fields(Position)]
        return Position(*(kind(value) for kind, value in zip(kinds, values, strict=True)))

    def _train_from(self, position: Position, role: Follower) -> None:
        with deferred_signals() as asked_to_stop:
            for stage in self._stages[position.stage :]:
                train_stage(stage, self.model, position, self._cluster, role, asked_to_stop)
                position.enter_next_stage()


def _identity(settings: Settings, scale: int, data: Path, pictures: list[Path]) -> dict[str, Any]:
    """What makes two commands the same run. Folders may move, as they do between machines."""
    digest = hashlib.sha256()
    for path in pictures:
        digest.update(os.fsencode(f"{path.relative_to(data).as_posix()} {_size(path)}\n"))
    identity: dict[str, Any] = asdict(settings) | {"scale": scale, "data": digest.hexdigest()}
    for name in ("init", "transfer"):
        if identity[name] and model_path(identity[name]) == Path(identity[name]):
            identity[name] = hashlib.sha256(Path(identity[name]).read_bytes()).hexdigest()
    del identity["out"]
    return identity


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0  # a link may dangle
