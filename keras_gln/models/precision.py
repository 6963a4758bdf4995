"""Mixed precision for any of our networks, without a second copy of its weights."""

from collections.abc import Iterator
from contextlib import contextmanager

import keras

from keras_gln.models.specs import leaves

MIN_CHANNELS = 16


@contextmanager
def bfloat16_features(model: keras.Model, enabled: bool = True) -> Iterator[None]:
    """Within the block, feature maps are computed in bfloat16.

    Pictures stay float32, since bfloat16 cannot tell neighbouring grey levels apart.
    """
    narrowed = filter(_makes_features, leaves(model)) if enabled else ()
    policies = [(layer, layer.dtype_policy) for layer in narrowed]
    try:
        for layer, _ in policies:
            layer.dtype_policy = "mixed_bfloat16"
        yield
    finally:
        for layer, policy in policies:
            layer.dtype_policy = policy


def widen(model: keras.Model) -> None:
    """Make a model that was saved with mixed precision compute in float32."""
    for layer in leaves(model):
        if layer.quantization_mode is None:  # a quantised layer's policy holds its meaning
            layer.dtype_policy = "float32"


def _makes_features(layer: keras.Layer) -> bool:
    shape: tuple[int, ...] = getattr(getattr(layer, "output", None), "shape", ())
    return len(shape) == 4 and shape[-1] >= MIN_CHANNELS
