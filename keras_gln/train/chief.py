"""The work that only one worker does: showing progress, validating and saving."""

import shutil
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import keras
from tqdm import tqdm

from keras_gln.media.files import whole_file
from keras_gln.presets.loading import load
from keras_gln.train.budget import Position
from keras_gln.train.folder import RunFolder
from keras_gln.train.monitor import Monitor
from keras_gln.train.stages import Stage, Trainer

LOG_EVERY = 20  # steps
VALIDATION_SECONDS = 30
CHECKPOINT_SECONDS = 5
TRAINING_TO_CHORE = 40  # a slow chore waits longer, so that training gets this many times its time
BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


class Follower:
    """Any worker but the chief."""

    @contextmanager
    def overseeing(self, stage: Stage, trainer: Trainer) -> Iterator[None]:
        yield

    def after_step(self, logs: Mapping[str, float], progress: float, stopping: bool) -> None:
        pass


class Chief(Follower):
    def __init__(self, model: keras.Model, monitor: Monitor, folder: RunFolder) -> None:
        self._model, self._monitor, self._folder = model, monitor, folder
        saved = folder.saved_position()
        self._saved_stage = saved and saved.stage
        self.position = saved or Position()
        self._validation, self._checkpoint = _Chore(VALIDATION_SECONDS), _Chore(CHECKPOINT_SECONDS)

    @contextmanager
    def overseeing(self, stage: Stage, trainer: Trainer) -> Iterator[None]:
        """Put the variables as this stage should find them, and show its progress."""
        self._stage, self._trainer = stage, trainer
        self._variables: Sequence[keras.Variable] = stage_variables(self._model, trainer)
        if self.position.stage == self._saved_stage:
            self._folder.restore(self._variables)
        else:
            self._begin(stage)
            self._folder.save(self.position, self._variables)
        with tqdm(
            desc=stage.name,
            total=1.0,
            initial=stage.budget.progress(self.position.stage_steps, self.position.stage_seconds),
            bar_format=BAR,
            mininterval=1 if sys.stderr.isatty() else 30,  # in a log, each redraw stays
        ) as self._bar:
            yield

    def after_step(self, logs: Mapping[str, float], progress: float, stopping: bool) -> None:
        if self.position.stage_steps % LOG_EVERY == 1:
            self._monitor.log(self.position.steps, logs)
        validating = progress == 1 or (self._validation.is_due and not stopping)
        if validating:
            with self._validation.timed():
                self._trainer.write_back()
                self._monitor.validate(self.position, keep_any=self._stage.trades_psnr)
        if validating or stopping or self._checkpoint.is_due:
            with self._checkpoint.timed():
                self._folder.save(self.position, self._variables)
        scores = f"val {self._monitor.psnr:.2f} dB, bicubic {self._monitor.bicubic_psnr:.2f} dB"
        self._bar.set_postfix_str(
            f"step {self.position.steps}, {scores.replace('nan', '--')}", refresh=False
        )
        self._bar.update(progress - self._bar.n)

    def _begin(self, stage: Stage) -> None:
        if stage.is_fine_tuning and not self.position.steps:
            self._monitor.validate(self.position)  # if training only does harm, this one stays
        elif stage.trades_psnr and self._folder.model.exists():
            self._model.set_weights(load(self._folder.model).get_weights())
            with whole_file(self._folder.path / f"before-{stage.name}.keras") as partial:
                shutil.copyfile(self._folder.model, partial)


def stage_variables(model: keras.Model, trainer: Trainer) -> list[keras.Variable]:
    """All that a stage changes, in the order that checkpoints keep."""
    moments = [variable for optimizer in trainer.optimizers for variable in optimizer.variables]
    return list({id(each): each for each in [*model.weights, *trainer.state, *moments]}.values())


class _Chore:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._due = time.monotonic() + seconds

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    @contextmanager
    def timed(self) -> Iterator[None]:
        start = time.monotonic()
        yield
        now = time.monotonic()
        self._due = now + max(self._seconds, TRAINING_TO_CHORE * (now - start))
