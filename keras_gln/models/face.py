"""The default network: a global and a local stream, like the paper's, at a fiftieth of the cost.

The local stream is a U of residual blocks that never works above 32x32. The global stream is fully
connected, and joins it at the coarsest level. Both scales share one body, so x8 can start from x4.
"""

from collections.abc import Sequence
from typing import NamedTuple

import keras
from keras import KerasTensor, layers, ops

from keras_gln.geometry import FACE_SIZE, input_size

GRID = 32
BLOCK = FACE_SIZE // GRID
CODE_UNITS = 256


class Level(NamedTuple):
    channels: int  # multiples of 16 fill the CPU's vectors
    blocks_down: int
    blocks_up: int


LEVELS = (Level(32, 2, 4), Level(48, 2, 3), Level(64, 2, 3))


def face_network(scale: int, levels: Sequence[Level] = LEVELS) -> keras.Model:
    """Bicubic enlargement, plus learned detail. Untrained, it adds none."""
    small = keras.Input((input_size(scale), input_size(scale), 1), name="small")
    grid = small if input_size(scale) == GRID else _bicubic(small, GRID)
    centred = grid - ops.mean(grid, (1, 2), keepdims=True)
    contrast = ops.sqrt(ops.mean(ops.square(centred), (1, 2), keepdims=True))
    # Shape is best read free of exposure, but noise and clipping depend on the levels as they are.
    views = ops.concatenate([centred / (contrast + 0.02), grid - 0.5], axis=-1)

    features = layers.Conv2D(levels[0].channels, 3, padding="same", name="stem")(views)
    features = _local_stream(features, levels)
    detail = layers.Conv2D(BLOCK**2, 3, padding="same", kernel_initializer="zeros", name="detail")(
        features
    )
    # Detail scales with contrast, so a flat picture stays exactly flat whatever the weights are.
    face = _bicubic(small, FACE_SIZE) + _pixel_shuffle(detail) * (contrast / 4)
    return keras.Model(small, face, name=f"face_x{scale}")


def _local_stream(features: KerasTensor, levels: Sequence[Level]) -> KerasTensor:
    level, *coarser = levels
    name = f"at{features.shape[1]}"
    for number in range(level.blocks_down):
        features = _residual_block(features, f"{name}_down{number}")
    if coarser:
        reduced = layers.Conv2D(coarser[0].channels, 2, strides=2, name=f"{name}_reduce")(features)
        enlarge = layers.Conv2DTranspose(level.channels, 2, strides=2, name=f"{name}_enlarge")
        context = enlarge(_local_stream(reduced, coarser))
    else:
        context = _global_stream(features)
    features = layers.Add()([features, context])
    for number in range(level.blocks_up):
        features = _residual_block(features, f"{name}_up{number}")
    return features


def _global_stream(features: KerasTensor) -> KerasTensor:
    """Codes the whole face, and tells each position what belongs there."""
    _, side, _, channels = features.shape
    pooled = layers.Conv2D(32, side // 4, strides=side // 4, activation="relu", name="global_pool")(
        features
    )
    code = layers.Dense(CODE_UNITS, activation="relu", name="global_code")(layers.Flatten()(pooled))
    layout = layers.Reshape((side, side, -1))(layers.Dense(512, name="global_layout")(code))
    return _quiet_convolution(channels, "global_fuse")(layout)


def _residual_block(features: KerasTensor, name: str) -> KerasTensor:
    channels = features.shape[-1]
    hidden = layers.Conv2D(
        channels,
        3,
        padding="same",
        activation="relu",
        kernel_initializer="he_normal",
        name=f"{name}_in",
    )(features)
    return layers.Add()([_quiet_convolution(channels, f"{name}_out")(hidden), features])


def _quiet_convolution(channels: int, name: str) -> layers.Conv2D:
    """Starts small, so that a deep stack trains without normalisation layers."""
    initializer = keras.initializers.VarianceScaling(0.05)
    return layers.Conv2D(channels, 3, padding="same", kernel_initializer=initializer, name=name)


def _pixel_shuffle(blocks: KerasTensor) -> KerasTensor:
    blocks = layers.Reshape((GRID, GRID, BLOCK, BLOCK), dtype="float32")(blocks)
    rows = layers.Permute((1, 3, 2, 4), dtype="float32")(blocks)
    return layers.Reshape((FACE_SIZE, FACE_SIZE, 1), dtype="float32")(rows)


def _bicubic(picture: KerasTensor, size: int) -> KerasTensor:
    return ops.image.resize(picture, (size, size), interpolation="bicubic")
