"""A training run, from settings to a saved model."""

import hashlib
import logging
import math
import time
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from threading import Event
from typing import Any

import keras
import tensorflow as tf

from keras_gln.data.download import default_faces
from keras_gln.data.folders import VALIDATION_PICTURES
from keras_gln.errors import InputError
from keras_gln.models.specs import spec_of
from keras_gln.presets.cards import cards, model_file
from keras_gln.train import format_1
from keras_gln.train.budget import Eta
from keras_gln.train.callbacks import train_stage
from keras_gln.train.chief import Chief, Follower
from keras_gln.train.choices import chosen_model, chosen_recipes, transfer_weights
from keras_gln.train.cluster import Cluster
from keras_gln.train.feed import Feed, fingerprint, list_folders
from keras_gln.train.folder import FORMAT, RunFolder, RunSummary
from keras_gln.train.interruption import deferred_signals
from keras_gln.train.monitor import Monitor
from keras_gln.train.settings import TrainingSettings
from keras_gln.train.stages import plan_stages, whole_budget

logger = logging.getLogger(__name__)

FEWEST_VALIDATION_FACES = 16
SLOW_ON_A_CPU = ("paper", "gln6", "gln4", "ln-only", "large")
QUICKER = (
    "; on a CPU, quicker choices are a limit of --minutes, --arch face and --init face-x{scale}"
)
REFUSED = -1  # in place of a stage


class Run:
    """Making one checks the settings, and writes nothing."""

    def __init__(self, settings: TrainingSettings) -> None:
        self._settings = settings = replace(settings, data=settings.data or [default_faces()])
        self._started, self._asked_to_stop = time.monotonic(), Event()
        self._cluster = cluster = Cluster()
        keras.utils.set_random_seed(settings.seed)
        with cluster.strategy.scope():
            model, kind = chosen_model(settings)
        self._folder = RunFolder(settings.out or Path("runs", model.name))
        is_former = bool(cluster.from_chief(self._folder.began_in_format_1))
        recipe, gentle = chosen_recipes(settings, kind, cluster.replicas)
        sources = list_folders(settings, kind.camera, self._folder.path)

        with cluster.strategy.scope():
            if is_former:
                model = format_1.former_network(settings, model)
                sources = list(map(format_1.former_source, sources))
            elif settings.transfer:
                transfer_weights(settings.transfer, model)
        self.model, spec = model, spec_of(model)
        sees_whole_heads = spec.heads_only and not spec.fixed
        feed = Feed(
            sources,
            spec,
            settings.seed,
            replicas=cluster.replicas,
            wide_crops=sees_whole_heads and not (recipe.is_published or settings.low_res),
            check_size=not is_former,
        )
        with cluster.strategy.scope():
            self._stages = plan_stages(settings, model, recipe, gentle, feed, self._asked_to_stop)

        budget = whole_budget(settings)
        faces = min(budget.seconds / 2, budget.steps * recipe.batch_size / 4, VALIDATION_PICTURES)
        self._validation = feed.validation(max(math.ceil(faces), FEWEST_VALIDATION_FACES))
        self._identity = _identity(settings) | {"scale": spec.scale, "data": fingerprint(sources)}
        is_slow = kind.name in SLOW_ON_A_CPU and not cluster.has_gpu
        advice = QUICKER.format(scale=spec.scale) if is_slow else ""
        self._eta = Eta(model.name, budget, advice)

    def train(self) -> RunSummary | None:
        """Start or resume the run. Only the chief gets its outcome."""
        summary = None
        try:
            with deferred_signals(self._asked_to_stop):
                if self._cluster.is_chief:
                    summary = self._lead()
                else:
                    self._take_part(Follower())
            self._cluster.meet()  # the chief would abort if another worker left while it saved
        except (tf.errors.UnavailableError, tf.errors.AbortedError) as error:
            raise ConnectionError(
                "lost another worker; the same command resumes the run"
            ) from error
        return summary

    def _lead(self) -> RunSummary:
        folder = self._folder
        with ExitStack() as stack:
            try:
                stack.enter_context(folder.claimed(self._identity))
                if summary := folder.summary():
                    logger.warning("%s is already finished", folder.path)
                    self._take_part(Follower(), stage=len(self._stages))
                    return summary
                chief = self._chief()
            except (InputError, OSError):
                self._cluster.from_chief([REFUSED, 0])
                raise
            logger.warning("training on %s", self._cluster)
            self._take_part(chief, chief.position.stage, chief.position.steps)
            summary = chief.summary()
            folder.finish(summary)
            return summary

    def _chief(self) -> Chief:
        folder = self._folder
        if saved := folder.read_checkpoint():
            logger.warning("resuming %s from step %d", folder.path, saved.position.steps)
            if saved.format != FORMAT:
                folder.keep_copy(folder.checkpoint, format_1.ORIGINAL)
                with folder.blaming_checkpoint():
                    saved = format_1.migrated(saved, self._settings, self.model)
        monitor = Monitor(self.model, self._validation, folder, self._asked_to_stop)
        return Chief(self.model, monitor, folder, saved, self._started, self._eta)

    def _take_part(self, role: Follower, stage: int = 0, step: int = 0) -> None:
        """Train from the chief's `stage` and `step` to the end."""
        stage, step = map(int, self._cluster.from_chief([stage, step]))
        if stage == REFUSED:
            raise InputError("the chief refused this run; its log says why")
        for each in self._stages[stage:]:
            step = train_stage(each, self.model, step, self._cluster, role, self._asked_to_stop)


def _identity(settings: TrainingSettings) -> dict[str, Any]:
    """What makes two commands the same run. Files may move, as they do between machines."""
    identity: dict[str, Any] = asdict(settings) | {
        "shares": list(settings.shares),
        "camera": " ".join(settings.camera),
        "low_res": bool(settings.low_res),
    }
    for name in ("init", "transfer", "teacher"):
        if identity[name] and identity[name] not in cards():
            identity[name] = hashlib.sha256(model_file(identity[name]).read_bytes()).hexdigest()
    del identity["out"]
    return identity
