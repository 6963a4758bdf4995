"""The classical enlargements that models are compared with."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from keras_gln.geometry import FACE_SIZE
from keras_gln.pipeline.pixels import resize, to_8_bits

# From a batch of a model's inputs to a batch of 8-bit grey faces.
Method = Callable[[np.ndarray], np.ndarray]


def interpolation(resampler: Image.Resampling) -> Method:
    def enlarge(small: np.ndarray) -> np.ndarray:
        planes = to_8_bits(small[..., 0])
        return np.stack([resize(plane, FACE_SIZE, FACE_SIZE, resampler) for plane in planes])

    return enlarge


BASELINES = {
    "nearest": interpolation(Image.Resampling.NEAREST),
    "bicubic": interpolation(Image.Resampling.BICUBIC),
}
