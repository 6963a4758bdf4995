"""The classical enlargements that models are compared with."""

from collections.abc import Iterable

import numpy as np
from PIL import Image

from keras_gln.media.pixels import resize, to_8_bits

BASELINES = {"nearest": Image.Resampling.NEAREST, "bicubic": Image.Resampling.BICUBIC}


def interpolate(inputs: Iterable[np.ndarray], scale: int, baseline: str) -> list[np.ndarray]:
    """From a model's inputs to 8-bit grey pictures."""
    planes = (to_8_bits(small[..., 0]) for small in inputs)
    return [
        resize(plane, scale * plane.shape[0], scale * plane.shape[1], BASELINES[baseline])
        for plane in planes
    ]
