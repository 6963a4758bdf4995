"""The general network, for whatever in a photo is not a small face. It takes any size."""

import keras
from keras import KerasTensor, layers, ops

CHANNELS = 32
BLOCKS = 2


def photo_network(scale: int) -> keras.Model:
    """Bicubic enlargement, plus learned detail."""
    small = keras.Input((None, None, 1), name="small")
    # With no biases after this, detail scales with contrast and a flat picture stays flat.
    edges = 8 * (small - ops.average_pool(small, 3, strides=1, padding="same"))
    features = _convolution(CHANNELS, 1.0, "stem")(edges)
    for number in range(BLOCKS):
        hidden = _convolution(CHANNELS, 2.0, f"block{number}_in", "relu")(features)
        features = layers.Add()(
            [_convolution(CHANNELS, 0.1, f"block{number}_out")(hidden), features]
        )
    detail = _convolution(scale**2, 1e-6, "detail")(features)
    return keras.Model(small, over_bicubic(small, detail, scale, 1 / 32), name=f"photo_x{scale}")


def over_bicubic(small: KerasTensor, blocks: KerasTensor, scale: int, gain: float) -> KerasTensor:
    """Enlarge `small`, and add each pixel's `scale` by `scale` block of detail."""
    smooth = layers.UpSampling2D(scale, interpolation="bicubic", dtype="float32")(small)
    return smooth + gain * ops.depth_to_space(ops.cast(blocks, "float32"), scale)


def _convolution(
    filters: int, variance: float, name: str, activation: str | None = None
) -> layers.Conv2D:
    return layers.Conv2D(
        filters,
        3,
        padding="same",
        activation=activation,
        use_bias=False,
        kernel_initializer=keras.initializers.VarianceScaling(variance),
        name=name,
    )
