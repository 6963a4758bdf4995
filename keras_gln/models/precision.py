"""Mixed precision for any of our networks, without a second copy of its weights."""

from collections.abc import Iterator
from contextlib import contextmanager

import keras

MIN_CHANNELS = 16


@contextmanager
def bfloat16_features(model: keras.Model, enabled: bool = True) -> Iterator[None]:
    """Within the block, feature maps are computed in bfloat16.

    Pictures stay float32, since bfloat16 cannot tell neighbouring grey levels apart.
    """
    narrowed = filter(_makes_features, _leaves(model)) if enabled else ()
    policies = [(layer, layer.dtype_policy) for layer in narrowed]
    try:
        for layer, _ in policies:
            layer.dtype_policy = "mixed_bfloat16"
        yield
    finally:
        for layer, policy in policies:
            layer.dtype_policy = policy


def tolerates_bfloat16(model: keras.Model) -> bool:
    """These draw only detail from their feature maps. A GLN's carry the picture, and would band."""
    return model.name.startswith(("face_x", "photo_x"))


def widen(model: keras.Model) -> None:
    """Make a model that was saved with mixed precision compute in float32."""
    for layer in _leaves(model):
        if layer.quantization_mode is None:  # a quantised layer's policy holds its meaning
            layer.dtype_policy = "float32"


def _leaves(model: keras.Model) -> Iterator[keras.Layer]:
    for layer in model.layers:
        yield from _leaves(layer) if isinstance(layer, keras.Model) else [layer]


def _makes_features(layer: keras.Layer) -> bool:
    shape: tuple[int, ...] = getattr(getattr(layer, "output", None), "shape", ())
    return len(shape) == 4 and shape[-1] >= MIN_CHANNELS
