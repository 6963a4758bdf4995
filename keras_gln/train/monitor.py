"""Watches a run: validates, keeps the model, and writes logs and a sample sheet."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import keras
import numpy as np
import tensorflow as tf

from keras_gln.errors import first_line
from keras_gln.evaluate.baselines import interpolate
from keras_gln.evaluate.metrics import fine_detail, psnr
from keras_gln.evaluate.sheet import spread, write_sheet
from keras_gln.media.files import whole_file
from keras_gln.media.pixels import to_8_bits
from keras_gln.presets.loading import model_scale
from keras_gln.train.budget import Position
from keras_gln.train.folder import RunFolder, check_finite


class Monitor:
    """It validates on the first batch of `validation`."""

    def __init__(self, model: keras.Model, validation: tf.data.Dataset, folder: RunFolder) -> None:
        self._model, self._folder = model, folder
        self._predict = tf.function(model, input_signature=validation.element_spec[:1])
        self._small, truth = next(validation.as_numpy_iterator())
        self._truth = to_8_bits(truth[..., 0])
        self._bicubic = np.stack(interpolate(self._small, model_scale(model), "bicubic"))
        with self._writing_logs():
            self._logs = tf.summary.create_file_writer(str(folder.path / "logs"))
        self.bicubic_psnr = self._score(self._bicubic)
        self.psnr = math.nan

    def log(self, step: int, scalars: Mapping[str, float]) -> None:
        with self._writing_logs(), self._logs.as_default(step):
            for name, value in scalars.items():
                tf.summary.scalar(name, value)
            self._logs.flush()

    def validate(self, position: Position, keep_any: bool = False) -> None:
        """Score the model, and save it if it is the best so far, or if told to `keep_any`."""
        faces = len(self._small)
        never_one = self._small.repeat(2 if faces == 1 else 1, axis=0)  # oneDNN may crawl on one
        batches = np.array_split(never_one, math.ceil(faces / 8))
        results = np.concatenate([self._predict(batch) for batch in batches])[:faces, ..., 0]
        check_finite([results], position)
        results = to_8_bits(results)
        self.psnr = self._score(results)
        scores = {
            "val_psnr": self.psnr,
            "bicubic_psnr": self.bicubic_psnr,
            "val_fine_detail": float(np.mean(list(map(fine_detail, results)))),
        }
        self.log(position.steps, scores)
        if keep_any or self.psnr > position.kept_psnr:
            with whole_file(self._folder.model, durable=True) as partial:
                self._model.save(partial)
            position.kept_psnr = self.psnr
            self._write_samples(f"step {position.steps}", results)

    def _write_samples(self, label: str, results: np.ndarray) -> None:
        rows = {"bicubic": self._bicubic, label: results, "truth": self._truth}
        shown = spread(len(results))
        write_sheet(
            {label: list(faces[shown]) for label, faces in rows.items()},
            self._folder.path / "samples.png",
        )

    def _score(self, results: np.ndarray) -> float:
        return float(np.mean(list(map(psnr, self._truth, results))))

    @contextmanager
    def _writing_logs(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.OpError as error:
            raise OSError(
                f"cannot write logs in {self._folder.path}: {first_line(error)}"
            ) from error
