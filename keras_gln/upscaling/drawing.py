"""Draws heads: upright, from the resolution that each really has, and at any output size."""

from collections.abc import Sequence

import numpy as np

from keras_gln.faces.heads import Head
from keras_gln.media.pixels import resize_channels
from keras_gln.upscaling.choice import Choice
from keras_gln.upscaling.crops import enlarge_together


class Drawing:
    """One crop of a picture that holds a head, on its way through a model."""

    def __init__(self, crop: np.ndarray, head: Head, scale: int, choice: Choice) -> None:
        self._shape = scale * crop.shape[0], scale * crop.shape[1]
        self.chosen = choice.for_head(head.resolution, scale / head.detail)
        self.small = crop

    def finished(self, enlarged: np.ndarray) -> np.ndarray:
        return resize_channels(enlarged, *self._shape)


def draw(drawings: Sequence[Drawing]) -> list[np.ndarray]:
    enlarged = enlarge_together([(each.small, each.chosen.engine) for each in drawings])
    return [each.finished(pixels) for each, pixels in zip(drawings, enlarged, strict=True)]
