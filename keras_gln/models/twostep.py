"""The two-step method of Berger, Peyrard and Baccouche (2016)."""

from typing import Any

import keras
import numpy as np
from keras import KerasTensor, layers, ops

from keras_gln.media.pixels import bicubic_taps
from keras_gln.models.registry import register
from keras_gln.models.specs import with_spec
from keras_gln.spec import COMPONENT_SHAPES, Spec

ATOMS = 128
MARGIN = 40  # enough that a face on a tile's edge is seen whole from both sides


@register("twostep", camera="twostep", fine_tuning_slowdown=10)
def two_step(scale: int) -> keras.Model:
    """Calling it runs step 1. Step 2 needs a face detector, so its networks only ride along."""
    low_res = keras.Input((None, None, 1), name="small")
    enlarged = Components(name="components")(generic_network(scale)(low_res))
    return with_spec(keras.Model(low_res, enlarged, name=f"twostep_x{scale}"), two_step_spec(scale))


def two_step_spec(scale: int) -> Spec:
    return Spec(scale, channels=1, window=8 * MARGIN, margin=MARGIN, architecture="twostep")


def generic_network(scale: int) -> keras.Model:
    """Step 1. Its layers of neurons are 1x1 convolutions, so that it takes any size."""
    low_res = keras.Input((None, None, 1), name="small")
    features = 2 * low_res - 1
    for number, (units, size) in enumerate(((20, 5), (230, 3), (64, 1)), start=1):
        layer = layers.Conv2D(units, size, padding="same", activation="tanh", name=f"conv{number}")
        features = layer(features)
    detail = layers.Conv2D(scale**2, 1, kernel_initializer="zeros", dtype="float32", name="detail")
    blocks = _bicubic_blocks(low_res, scale) + detail(features) / 8
    return keras.Model(low_res, ops.depth_to_space(blocks, scale), name="generic")


def autoencoder(name: str) -> keras.Model:
    """Step 2, for one component: a sum of non-negative atoms, each weighted from 0 to 1."""
    height, width = COMPONENT_SHAPES[name]
    patch = keras.Input((height, width, 1))
    features = layers.Conv2D(8, 6, 2, activation="tanh", name=f"{name}_conv1")(2 * patch - 1)
    features = layers.Conv2D(64, 4, 2, activation="tanh", name=f"{name}_conv2")(features)
    code = layers.Dense(ATOMS, "sigmoid", name=f"{name}_code")(layers.Flatten()(features))
    atoms = layers.Dense(
        height * width, use_bias=False, kernel_constraint="non_neg", name=f"{name}_atoms"
    )
    restored = layers.Reshape((height, width, 1))(atoms(code))
    atoms.kernel.assign(_spots(height, width))
    return keras.Model(patch, restored, name=name)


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
    holders = (layer for layer in model.layers if isinstance(layer, Components))
    return {name: network for holder in holders for name, network in holder.autoencoders.items()}


def called_part(model: keras.Model) -> keras.Model:
    """The model, less any networks that only ride along."""
    return model.get_layer("generic") if autoencoders_of(model) else model


def _bicubic_blocks(low_res: KerasTensor, scale: int) -> KerasTensor:
    """Each pixel's block of a bicubic enlargement. XLA, GPUs and LiteRT all lack that resize."""
    taps = bicubic_taps(scale)
    kernel = np.einsum("yi,xj->ijyx", taps, taps).reshape(5, 5, 1, scale**2)
    inside = ops.clip(low_res, 1, 1)  # LiteRT's converter would fold `ones_like` to one fixed size
    return ops.conv(low_res, kernel, padding="same") / ops.conv(inside, kernel, padding="same")


def _spots(height: int, width: int) -> np.ndarray:
    """Atoms that tile the patch. From random ones, which cannot cancel out, training crawls."""
    pixels = np.indices((height, width)).reshape(2, -1).T
    spiral = np.arange(ATOMS) + 0.5
    centres = np.stack([spiral / ATOMS * height, spiral * 0.618034 % 1 * width], axis=1) - 0.5
    spots = np.exp(-np.square(centres[:, None] - pixels).sum(axis=2) / 6)
    return spots / spots.sum(axis=0)
