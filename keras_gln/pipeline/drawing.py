"""Draws heads: upright, from the resolution that each really has, and at any output size."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from keras_gln.faces.extent import coarse_extent
from keras_gln.faces.heads import Head, Window
from keras_gln.media.pixels import fade, resize, resize_channels
from keras_gln.pipeline.choice import Choice
from keras_gln.pipeline.crops import enlarge_together
from keras_gln.pipeline.result import Result

COARSEST_DIRECT = 1.8  # the networks undo this much enlargement themselves
LARGEST_CLEANED = 72  # at scale 1, a sharp head of more pixels has nothing to gain
FEATHER = 1 / 8  # of a window's side
BAND_PIXELS = 2**20  # of the result, which as floats would be four times its size

# What the cells leave unexplained is noise up to about this many times its median, or this level.
NOISE_SPREAD, NOISE_LEVEL = 3, 1.5 / 255


def is_coarse(head: Head) -> bool:
    """Whether it is drawn from its grid's cells, and not from the picture's pixels."""
    return head.grid.period >= COARSEST_DIRECT


def is_left_alone(head: Head, scale: int) -> bool:
    return scale == 1 and head.side > LARGEST_CLEANED and not is_coarse(head)


class Drawing:
    """A window of a result that holds a head, on its way through a model.

    Attributes:
        small: What the model is given.
        sharp: Where the window has detail that is finer than a coarse head's, such as a caption, as
            a small map from 0 to 1. Those parts are not painted over. None if there are none.
    """

    def __init__(self, result: Result, window: Window, head: Head, choice: Choice) -> None:
        self.result, self.head, picture = result, head, result.source.colour
        self._asked = window
        if is_coarse(head) and not result.is_one_head:
            window = coarse_extent(head, picture, window)
        self._window, small = window, picture[window]
        self._box: Sequence[float] = 0, 0, small.shape[1], small.shape[0]
        self.sharp, period = None, 1.0
        if is_coarse(head):
            period, fit = head.grid.period, head.grid.within(window).fit(small)
            small, self._box = fit.cells.clip(0, 1), fit.box
            self.sharp = _sharp_parts(fit.unexplained, period)
        # A quarter turn loses nothing. Resampling for the rest loses more than being upright gains.
        self._turns = round(head.angle / 90)
        self.small = np.rot90(small, -self._turns) if self._turns else small
        self.chosen = choice.for_head(head.side / period, result.scale * period)

    def paint(self, enlarged: np.ndarray) -> None:
        """Put the model's output in its place."""
        enlarged = np.rot90(enlarged, self._turns) if self._turns else enlarged
        place = self.result.place(self._window)
        height, width = place.shape[:2]
        box = [self.chosen.engine.spec.scale * edge for edge in self._box]
        step = max(1, BAND_PIXELS // width)
        for top in range(0, height, step):
            rows = slice(top, min(top + step, height))
            band = _resized_rows(enlarged, box, rows, height, width)
            self.result.paint(place[rows], band, self._weight(rows, height, width))

    def _weight(self, rows: slice, height: int, width: int) -> np.ndarray | None:
        if self.result.is_one_head and self.sharp is None:
            return None
        down, across = (self._fade(axis, max(height, width)) for axis in (0, 1))
        weight = self.head.weight * np.outer(down[rows], across)[..., None]
        if self.sharp is not None:
            whole = 0, 0, self.sharp.shape[1], self.sharp.shape[0]
            weight *= 1 - _resized_rows(self.sharp, whole, rows, height, width).clip(0, 1)
        return weight

    def _fade(self, axis: int, longest: int) -> np.ndarray:
        span, asked, scale = self._window[axis], self._asked[axis], self.result.scale

        def width(end: int, asked_end: int) -> float:
            if end in (0, self.result.source.colour.shape[axis]):  # the picture's edge is no seam
                return 0
            is_at_sharp_edge = end != asked_end
            return scale * self.head.grid.period if is_at_sharp_edge else FEATHER * longest

        length = scale * (span.stop - span.start)
        return fade(length, width(span.start, asked.start), width(span.stop, asked.stop))


def run_models(drawings: Sequence[Drawing]) -> list[tuple[Drawing, np.ndarray]]:
    outputs = enlarge_together([(each.small, each.chosen.engine) for each in drawings])
    return list(zip(drawings, outputs, strict=True))


def _resized_rows(
    pixels: np.ndarray, box: Sequence[float], rows: slice, height: int, width: int
) -> np.ndarray:
    """Some rows of what resizing the `box` of `pixels` to `height` and `width` would give."""
    left, top, right, bottom = box
    if (left, top, right, bottom) == (0, 0, width, height):
        return pixels[rows, :width]
    start, stop = (top + (bottom - top) * row / height for row in (rows.start, rows.stop))
    reach = 2 * max(1, (bottom - top) / height) + 1  # bicubic's
    first = max(0, int(start - reach))
    near = pixels[first : int(stop + reach) + 1]
    part = left, start - first, right, min(stop - first, len(near))
    return resize_channels(near, rows.stop - rows.start, width, part)


def _sharp_parts(unexplained: np.ndarray, period: float) -> np.ndarray | None:
    """Judged in patches of two cells, against the noise in the middle, where the face is."""
    height, width = (max(1, round(length / (2 * period))) for length in unexplained.shape[:2])
    finer = resize(np.abs(unexplained).mean(-1), height, width, Image.Resampling.BILINEAR)
    middle = finer[height // 3 : height - height // 3, width // 3 : width - width // 3]
    noise = max(NOISE_LEVEL, NOISE_SPREAD * float(np.median(middle)))
    return (finer / noise - 1).clip(0, 1)[..., None] if finer.max() > noise else None
