"""The coarse pixels that a soft or once enlarged picture really consists of."""

import math
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from keras_gln.media.pixels import BICUBIC

FEWEST_PIXELS = 10  # across a head
DOUBT = 0.4  # a pixel whose centre is this near a block's edge may belong to either side
SMOOTHNESS = 1e-3  # settles the source pixels at the edge, which show only a sliver


@dataclass(frozen=True)
class Grid:
    """Source pixels, each `period` pixels wide, with a corner at (`x`, `y`).

    Attributes:
        kernel: How the picture's pixels follow from them.
        is_traced: The picture was enlarged from exactly these, as its resampling traces show.
    """

    period: float = 1.0
    x: float = 0.0
    y: float = 0.0
    kernel: Image.Resampling = BICUBIC
    is_traced: bool = False

    def moved(self, right: float, down: float) -> "Grid":
        return replace(self, x=self.x + right, y=self.y + down)

    def within(self, window: tuple[slice, slice]) -> "Grid":
        """The same grid, as seen from these rows and columns of the picture."""
        return self.moved(-window[1].start, -window[0].start)

    def fit(self, pixels: np.ndarray) -> "Fit":
        """The source pixels that explain these best, by least squares."""
        down, across = self._axis(pixels.shape[0], self.y), self._axis(pixels.shape[1], self.x)
        coarse = down.reduction @ pixels.transpose(2, 0, 1) @ across.reduction.T
        unexplained = pixels - (down.enlargement @ coarse @ across.enlargement.T).transpose(1, 2, 0)
        unexplained *= np.outer(down.certain, across.certain)[..., None]
        box = across.start, down.start, across.end, down.end
        return Fit(coarse.transpose(1, 2, 0), box, unexplained)

    def _axis(self, length: int, corner: float) -> "_Axis":
        start = -corner / self.period % 1
        end = start + length / self.period
        count = math.ceil(end)
        impulses = Image.fromarray(np.eye(count, dtype=np.float32))
        enlargement = impulses.resize((count, length), self.kernel, (0, start, count, end))
        certain = np.ones(length, bool)
        if self.kernel == Image.Resampling.NEAREST:
            inside = (np.arange(length) + 0.5 - corner) % self.period
            certain = np.minimum(inside, self.period - inside) > DOUBT
        return _Axis(np.asarray(enlargement), certain, start, end)


PIXELS = Grid()  # of a sharp picture


@dataclass(frozen=True)
class Fit:
    source_pixels: np.ndarray
    box: tuple[float, ...]  # the picture's left, top, right and bottom, in source pixels
    unexplained: np.ndarray  # what the picture has that they do not


@dataclass(frozen=True)
class _Axis:
    enlargement: np.ndarray  # (pixels, source pixels)
    certain: np.ndarray  # which pixels count
    start: float  # of the pixels, in source pixels
    end: float

    @property
    def reduction(self) -> np.ndarray:
        counted = self.enlargement.T * self.certain
        steps = np.diff(np.eye(len(counted), dtype=np.float32), axis=0)
        return np.linalg.solve(counted @ self.enlargement + SMOOTHNESS * steps.T @ steps, counted)
