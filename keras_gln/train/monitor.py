"""Watches a run: validates, keeps the best model, and writes logs and a sample sheet."""

import math
import time
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from keras_gln.data.folders import VALIDATION_PICTURES
from keras_gln.errors import InputError
from keras_gln.evaluate.baselines import BASELINES
from keras_gln.evaluate.metrics import psnr
from keras_gln.evaluate.sheet import spread, write_sheet
from keras_gln.pipeline.files import whole_file
from keras_gln.pipeline.pixels import to_8_bits

MODEL_FILE = "model.keras"
MIN_INTERVAL = 30  # seconds
TRAINING_TO_VALIDATION = 40  # at least this ratio of time


def check_finite(values: float | np.ndarray, step: int) -> None:
    if not np.isfinite(values).all():
        raise InputError(f"training diverged at step {step}; try a lower --learning-rate")


class Monitor:
    def __init__(self, model: keras.Model, validation: tf.data.Dataset, out: Path) -> None:
        self._model, self._out = model, out
        self._predict = tf.function(model, input_signature=validation.element_spec[:1])
        faces = validation.unbatch().take(VALIDATION_PICTURES).batch(VALIDATION_PICTURES)
        self._small, truth = next(faces.as_numpy_iterator())
        self._truth = to_8_bits(truth[..., 0])
        self._bicubic = BASELINES["bicubic"](self._small)
        self._logs = tf.summary.create_file_writer(str(out / "logs"))
        self._due = time.monotonic() + MIN_INTERVAL
        self.bicubic_psnr = self._score(self._bicubic)
        self.psnr = math.nan
        self.best_psnr = -math.inf

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def log(self, step: int, **scalars: float) -> None:
        with self._logs.as_default(step):
            for name, value in scalars.items():
                tf.summary.scalar(name, value)

    def validate(self, step: int) -> None:
        start = time.monotonic()
        batches = np.array_split(self._small, math.ceil(len(self._small) / 8))
        results = np.concatenate([self._predict(batch) for batch in batches])[..., 0]
        check_finite(results, step)
        self._record(to_8_bits(results), step)
        now = time.monotonic()
        self._due = now + max(MIN_INTERVAL, TRAINING_TO_VALIDATION * (now - start))

    def _record(self, results: np.ndarray, step: int) -> None:
        self.psnr = self._score(results)
        self.log(step, val_psnr=self.psnr, bicubic_psnr=self.bicubic_psnr)
        self._logs.flush()
        if self.psnr > self.best_psnr:
            self.best_psnr = self.psnr
            with whole_file(self._out / MODEL_FILE) as partial:
                self._model.save(partial)
            rows = {"bicubic": self._bicubic, f"step {step}": results, "truth": self._truth}
            shown = spread(len(results))
            write_sheet(
                {label: list(faces[shown]) for label, faces in rows.items()},
                self._out / "samples.png",
            )

    def _score(self, results: np.ndarray) -> float:
        return float(np.mean(list(map(psnr, self._truth, results))))
