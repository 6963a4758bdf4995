"""A run's folder: which run it belongs to, whether that is over, and its checkpoint."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import keras
import numpy as np
from filelock import FileLock, Timeout

from keras_gln.errors import InputError, first_line
from keras_gln.media.files import remove_partial_files, whole_file
from keras_gln.train.budget import Position

FORMAT = 1  # of `run.json` and `checkpoint.npz`


@dataclass(frozen=True)
class Outcome:
    model_path: Path
    steps: int
    minutes: float
    val_psnr: float
    bicubic_psnr: float


class RunFolder:
    """Every file appears whole or not at all, so a run may die at any moment."""

    def __init__(self, path: Path, settings: Mapping[str, Any]) -> None:
        self.path = path
        self.model = path / "model.keras"
        self._record = path / "run.json"
        self._checkpoint = path / "checkpoint.npz"
        self._settings = dict(settings)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Take the folder for this run, unless it holds the work of another."""
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"{self.path} is in use by another run") from None
        with lock:
            if self.model.exists() or self._checkpoint.exists():
                self._check_is_ours()
            else:
                self._write_record({})
            remove_partial_files(self.path)
            yield

    def outcome(self) -> Outcome | None:
        """None until the run is over."""
        record = self._read_record()
        if "steps" not in record:
            return None
        return Outcome(self.model, *(record[field.name] for field in fields(Outcome)[1:]))

    def finish(self, outcome: Outcome) -> None:
        self._write_record(asdict(outcome))
        self._checkpoint.unlink(missing_ok=True)

    def save(self, position: Position, variables: Sequence[keras.Variable]) -> None:
        arrays = [variable.numpy() for variable in variables]
        check_finite(arrays, position)
        with whole_file(self._checkpoint, durable=True) as partial:
            np.savez(partial, *arrays, position=json.dumps(asdict(position)))

    def saved_position(self) -> Position | None:
        if not self._checkpoint.exists():
            return None
        with self._opened_checkpoint() as saved:
            return Position(**json.loads(saved["position"].item()))

    def restore(self, variables: Sequence[keras.Variable]) -> None:
        with self._opened_checkpoint() as saved:
            arrays = [saved[f"arr_{number}"] for number in range(len(saved) - 1)]
            for variable, values in zip(variables, arrays, strict=True):
                variable.assign(values)

    @contextmanager
    def _opened_checkpoint(self) -> Iterator[Mapping[str, np.ndarray]]:
        try:
            with np.load(self._checkpoint) as saved:
                yield saved
        except Exception as error:  # zipfile, NumPy and Keras each fail in their own way
            raise InputError(
                f"{self._checkpoint}: damaged, or not of this network ({first_line(error)}); "
                f"start from {self.model} with --init and another --out"
            ) from error

    def _check_is_ours(self) -> None:
        record = self._read_record()
        if record.get("format") != FORMAT:
            raise InputError(f"{self.path} already holds a trained model; pass another --out")
        theirs = record["settings"]
        if other := [name for name, value in self._settings.items() if theirs.get(name) != value]:
            flags = ", ".join(f"--{name.replace('_', '-')}" for name in other)
            raise InputError(
                f"{self.path} already holds a run with other settings ({flags}); "
                "repeat its command to resume it, or pass another --out"
            )

    def _read_record(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._record.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return {}

    def _write_record(self, outcome: Mapping[str, Any]) -> None:
        record = {"format": FORMAT, "settings": self._settings, **outcome}
        with whole_file(self._record, durable=True) as partial:
            partial.write_text(json.dumps(record, indent=2, default=str) + "\n")


def check_finite(values: Sequence[Any], position: Position) -> None:
    if not all(np.isfinite(value).all() for value in values):
        raise InputError(
            f"training diverged at step {position.steps}; "
            "try a lower --learning-rate, with another --out"
        )
