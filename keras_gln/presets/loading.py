"""One way in for presets and for users' own `.keras` files."""

from pathlib import Path

import keras

from keras_gln.errors import InputError, first_line
from keras_gln.geometry import FACE_SIZE, SCALES, input_size
from keras_gln.models import twostep  # noqa: F401 (registers its layer with Keras)
from keras_gln.presets.cards import cards

ANY_SIZE = (None, None, None, 1)


def load(model: str | Path) -> keras.Model:
    """Load a preset by name, or a `.keras` file, as a plain uncompiled Keras model."""
    path = model_path(model)
    try:
        return keras.saving.load_model(path.absolute(), compile=False)
    except Exception as error:  # a damaged archive can fail in zipfile, JSON, HDF5 or any layer
        raise InputError(
            f"{path}: not a model that Keras can load ({first_line(error)})"
        ) from error


def model_path(model: str | Path) -> Path:
    presets = cards()
    if isinstance(model, str) and model in presets:
        return presets[model].model_path
    if not Path(model).is_file():
        raise InputError(
            f"{model}: no such preset or model file; the presets are {', '.join(presets)}"
        )
    return Path(model)


def model_scale(model: keras.Model) -> int:
    """The scale of a face model, or of one that takes any size. Any other model is refused."""
    shapes = getattr(model, "input_shape", None), getattr(model, "output_shape", None)
    for scale in SCALES:
        small = (None, input_size(scale), input_size(scale), 1)
        if shapes[0] in (small, ANY_SIZE):
            large = shapes[1] if shapes[0] == small else model.compute_output_shape(small)
            if large == (None, FACE_SIZE, FACE_SIZE, 1):
                return scale
    raise InputError(
        f"the model {model.name} maps {shapes[0]} to {shapes[1]}, but a face model maps "
        "(None, 32, 32, 1) or (None, 16, 16, 1) to (None, 128, 128, 1)"
    )
