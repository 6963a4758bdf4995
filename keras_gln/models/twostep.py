"""The two-step method of Berger, Peyrard and Baccouche (2016)."""

from typing import Any

import keras
import numpy as np
from keras import layers

from keras_gln.models.photo import over_bicubic

COMPONENT_SHAPES = {
    "left_eye": (36, 36),
    "right_eye": (36, 36),
    "nose": (36, 36),
    "mouth": (24, 48),
}
ATOMS = 128


def two_step(scale: int) -> keras.Model:
    """Calling it runs step 1. Step 2 needs a face detector, so its networks only ride along."""
    small = keras.Input((None, None, 1), name="small")
    enlarged = Components(name="components")(generic_network(scale)(small))
    return keras.Model(small, enlarged, name=f"twostep_x{scale}")


def generic_network(scale: int) -> keras.Model:
    """Step 1. Its layers of neurons are 1x1 convolutions, so that it takes any size."""
    small = keras.Input((None, None, 1), name="small")
    features = 2 * small - 1
    for units, size in ((20, 5), (230, 3), (64, 1)):
        features = layers.Conv2D(units, size, padding="same", activation="tanh")(features)
    detail = layers.Conv2D(scale**2, 1, kernel_initializer="zeros", dtype="float32")(features)
    return keras.Model(small, over_bicubic(small, detail, scale, 1 / 8), name="generic")


def autoencoder(name: str) -> keras.Model:
    """Step 2, for one component: a sum of non-negative atoms, each weighted from 0 to 1."""
    height, width = COMPONENT_SHAPES[name]
    patch = keras.Input((height, width, 1))
    features = layers.Conv2D(8, 6, strides=2, activation="tanh")(2 * patch - 1)
    features = layers.Conv2D(64, 4, strides=2, activation="tanh")(features)
    code = layers.Dense(ATOMS, activation="sigmoid")(layers.Flatten()(features))
    atoms = layers.Dense(height * width, use_bias=False, kernel_constraint="non_neg", name="atoms")
    drawn = layers.Reshape((height, width, 1))(atoms(code))
    atoms.kernel.assign(_spots(height, width))
    return keras.Model(patch, drawn, name=name)


@keras.saving.register_keras_serializable("keras_gln")
class Components(layers.Layer):
    """Passes its input on, and holds the four autoencoders."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.autoencoders = {name: autoencoder(name) for name in COMPONENT_SHAPES}

    def call(self, picture: Any) -> Any:
        return picture


def autoencoders_of(model: keras.Model) -> dict[str, keras.Model]:
    """By component. Empty, unless this is a two-step model."""
    last = model.layers[-1]
    return dict(last.autoencoders) if isinstance(last, Components) else {}


def called_part(model: keras.Model) -> keras.Model:
    """The model, less any networks that only ride along."""
    return model.get_layer("generic") if autoencoders_of(model) else model


def _spots(height: int, width: int) -> np.ndarray:
    """Atoms that tile the patch. From random ones, which cannot cancel out, training crawls."""
    pixels = np.indices((height, width)).reshape(2, -1).T
    spiral = np.arange(ATOMS) + 0.5
    centres = np.stack([spiral / ATOMS * height, spiral * 0.618034 % 1 * width], axis=1) - 0.5
    spots = np.exp(-np.square(centres[:, None] - pixels).sum(axis=2) / 6)
    return spots / spots.sum(axis=0)
