"""What every export does first, whatever its format."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras
import numpy as np

from keras_gln.errors import InputError, first_line
from keras_gln.models.precision import widen
from keras_gln.models.specs import spec_of
from keras_gln.models.twostep import autoencoders_of
from keras_gln.presets.loading import load


def export_name(model: str | Path, name: str | None = None) -> str:
    """`name`, or else the model's own. That of a run's `model.keras` is the run's folder's."""
    if name is None:
        path = Path(model).absolute()
        name = re.sub(r"[^\w.-]+", "-", path.parent.name if path.stem == "model" else path.stem)
        name = name.strip(".-")
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"{name!r}: an export's name is made of letters, digits, '_', '-' and '.'")
    return name


@contextmanager
def exporting(model: str | Path) -> Iterator[keras.Model]:
    """The model in float32. A fault in the block is reported as why it cannot be exported."""
    network = load(model)
    spec_of(network)  # refuses what is no upscaler
    try:
        if autoencoders_of(network):
            raise InputError("its second step needs a face detector")
        if not all(np.isfinite(weights).all() for weights in network.get_weights()):
            raise InputError("some of its weights are NaN or infinite")
        widen(network)
        yield network
    except Exception as error:  # a user's own layers can fail to trace or run in any way
        raise InputError(f"{model}: cannot be exported: {first_line(error)}") from error
