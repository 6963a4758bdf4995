"""One way in for presets and for users' own `.keras` files."""

import zipfile
from pathlib import Path

import keras
import numpy as np

from keras_gln.errors import InputError, first_line
from keras_gln.models.legacy import legacy_spec
from keras_gln.models.registry import architecture
from keras_gln.models.specs import has_spec, with_channel_hint, with_spec
from keras_gln.presets.cards import Card, cards, model_file


def load(model: str | Path) -> keras.Model:
    """Load a preset by name, or a `.keras` file, as a plain uncompiled Keras model."""
    if model in cards():
        return _preset(cards()[str(model)])
    path = model_file(model)
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path}: damaged, cut short, or not a .keras file")
    try:
        loaded = keras.saving.load_model(path.absolute(), compile=False)
    except Exception as error:  # a damaged archive can fail in zipfile, JSON, HDF5 or any layer
        raise InputError(
            f"{path}: not a model that Keras can load ({first_line(error)})"
        ) from error
    spec = None if has_spec(loaded) else legacy_spec(loaded)
    return with_spec(loaded, spec) if spec else with_channel_hint(loaded)


def _preset(card: Card) -> keras.Model:
    model = architecture(card.architecture).build(card.scale)
    with np.load(card.weights_path) as arrays:
        for variable in model.weights:
            name = "/".join(variable.path.split("/")[-2:])
            variable.assign(arrays[name].astype(np.float32).reshape(variable.shape))
    return model
