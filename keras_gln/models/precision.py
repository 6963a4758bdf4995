"""Mixed precision for any of our networks, without a second copy of its weights."""

from collections.abc import Callable
from typing import Any

import keras

from keras_gln.models.specs import leaves

MIN_CHANNELS = 16

Forward = Callable[[Any], Any]


def forward_pass(model: keras.Model, bfloat16: bool, training: bool = False) -> Forward:
    """Calls `model`, with its feature maps in bfloat16 if asked. The model itself is left as it is.

    Pictures stay float32, since bfloat16 cannot tell neighbouring grey levels apart.
    """
    narrowed = [layer for layer in leaves(model) if bfloat16 and _makes_features(layer)]

    def forward(given: Any) -> Any:
        policies = [layer.dtype_policy for layer in narrowed]
        try:
            for layer in narrowed:
                layer.dtype_policy = "mixed_bfloat16"
            return keras.ops.cast(model(given, training=training), "float32")
        finally:
            for layer, policy in zip(narrowed, policies, strict=True):
                layer.dtype_policy = policy

    return forward


def widen(model: keras.Model) -> None:
    """Make a model that was saved with mixed precision compute in float32."""
    for layer in leaves(model):
        if layer.quantization_mode is None:  # a quantised layer's policy holds its meaning
            layer.dtype_policy = "float32"


def _makes_features(layer: keras.Layer) -> bool:
    shape: tuple[int, ...] = getattr(getattr(layer, "output", None), "shape", ())
    return len(shape) == 4 and shape[-1] >= MIN_CHANNELS
