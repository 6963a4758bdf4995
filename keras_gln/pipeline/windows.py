"""Fits a head of any size and shape to a model's fixed input, and puts the result together."""

import math
from itertools import product

import numpy as np

from keras_gln.geometry import FACE_SIZE, input_size
from keras_gln.pipeline.pixels import resize_channels

MIN_OVERLAP = 0.25  # of a window


class Windows:
    """The inputs that cover one head, with none of its pixels thrown away.

    They keep its own resolution, since a model does far worse on resampled pixels. A small head is
    mirrored out to fill one window, and a large one is covered by several that overlap.
    """

    def __init__(self, head: np.ndarray, model_scale: int) -> None:
        self._model_scale = model_scale
        self._shape = head.shape[:2]
        size = input_size(model_scale)
        missing = [max(0, size - length) for length in self._shape]
        self._padding = [(pixels // 2, pixels - pixels // 2) for pixels in missing]
        canvas = np.pad(head, [*self._padding, (0, 0)], "symmetric")
        self._padded_shape = canvas.shape[:2]
        self._corners = list(product(*(_starts(length, size) for length in canvas.shape[:2])))
        self.inputs = np.stack([canvas[y : y + size, x : x + size] for y, x in self._corners])

    def merge(self, outputs: np.ndarray, scale: int) -> np.ndarray:
        """The head at `scale` times its size, given the model's output for each of `inputs`."""
        outputs = outputs.clip(0, 1)  # as a server does
        canvas = outputs[0] if len(outputs) == 1 else self._blend(outputs)
        canvas = resize_channels(canvas, *(scale * length for length in self._padded_shape))
        top, left = (scale * before for before, _ in self._padding)
        height, width = (scale * length for length in self._shape)
        return canvas[top : top + height, left : left + width]

    def _blend(self, outputs: np.ndarray) -> np.ndarray:
        """A window counts for most at its centre, where it has the most context."""
        ramp = np.sin(np.pi * (np.arange(FACE_SIZE, dtype=np.float32) + 0.5) / FACE_SIZE) ** 2
        weight = np.outer(ramp, ramp)[..., None]
        height, width = (self._model_scale * length for length in self._padded_shape)
        total = np.zeros((height, width, outputs.shape[-1]), np.float32)
        weights = np.zeros((height, width, 1), np.float32)
        for corner, output in zip(self._corners, outputs, strict=True):
            top, left = (self._model_scale * start for start in corner)
            place = np.s_[top : top + FACE_SIZE, left : left + FACE_SIZE]
            total[place] += weight * output
            weights[place] += weight
        return total / weights


def _starts(length: int, size: int) -> list[int]:
    count = 1 + math.ceil((length - size) / (size * (1 - MIN_OVERLAP)))
    return np.linspace(0, length - size, count).round().astype(int).tolist()
