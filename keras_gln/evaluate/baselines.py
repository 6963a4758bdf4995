"""The classical enlargements that models are compared with."""

from collections.abc import Iterable

import numpy as np
from PIL import Image

from keras_gln.data.portraits import as_array
from keras_gln.media.pictures import to_picture
from keras_gln.media.pixels import to_8_bits

BASELINES = {"nearest": Image.Resampling.NEAREST, "bicubic": Image.Resampling.BICUBIC}


def interpolate(inputs: Iterable[np.ndarray], scale: int, baseline: str) -> list[np.ndarray]:
    """From (height, width, channels) pictures, of floats or 8-bit levels, to 8-bit ones."""
    pictures = (to_picture(each if each.dtype == np.uint8 else to_8_bits(each)) for each in inputs)
    return [
        as_array(each.resize((scale * each.width, scale * each.height), BASELINES[baseline]))
        for each in pictures
    ]
