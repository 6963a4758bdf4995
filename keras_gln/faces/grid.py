"""The coarse pixels that a soft or once enlarged picture really consists of."""

import math
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from keras_gln.media.pixels import BICUBIC

FEWEST_CELLS = 10  # across a head
SMOOTHNESS = 1e-3  # settles the cells at the edge, of which the picture shows only a sliver


@dataclass(frozen=True)
class Grid:
    """Square cells of `period` pixels, one of which has its corner at (`x`, `y`).

    Attributes:
        kernel: How the picture's pixels follow from the cells.
    """

    period: float = 1.0
    x: float = 0.0
    y: float = 0.0
    kernel: Image.Resampling = BICUBIC

    def moved(self, right: float, down: float) -> "Grid":
        return replace(self, x=self.x + right, y=self.y + down)

    def within(self, window: tuple[slice, slice]) -> "Grid":
        """The same cells, as seen from these rows and columns of the picture."""
        return self.moved(-window[1].start, -window[0].start)

    def fit(self, pixels: np.ndarray) -> "Fit":
        """The cells that explain these pixels best, by least squares."""
        down, top, bottom = self._enlargement(pixels.shape[0], self.y)
        across, left, right = self._enlargement(pixels.shape[1], self.x)
        cells = _inverse(down) @ pixels.transpose(2, 0, 1) @ _inverse(across).T
        unexplained = pixels - (down @ cells @ across.T).transpose(1, 2, 0)
        return Fit(cells.transpose(1, 2, 0), (left, top, right, bottom), unexplained)

    def _enlargement(self, length: int, corner: float) -> tuple[np.ndarray, float, float]:
        """The (pixels, cells) matrix along one axis, and where the pixels start and end in cells."""
        start = -corner / self.period % 1
        end = start + length / self.period
        count = math.ceil(end)
        impulses = Image.fromarray(np.eye(count, dtype=np.float32))
        matrix = impulses.resize((count, length), self.kernel, (0, start, count, end))
        return np.asarray(matrix), start, end


PIXELS = Grid()  # of a sharp picture


@dataclass(frozen=True)
class Fit:
    cells: np.ndarray
    box: tuple[float, ...]  # the picture's left, top, right and bottom, in cells
    unexplained: np.ndarray  # what the picture has that the cells do not


def _inverse(enlargement: np.ndarray) -> np.ndarray:
    steps = np.diff(np.eye(enlargement.shape[1], dtype=np.float32), axis=0)
    normal = enlargement.T @ enlargement + SMOOTHNESS * steps.T @ steps
    return np.linalg.solve(normal, enlargement.T)
