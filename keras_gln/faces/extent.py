"""How far around a coarse head the picture is just as coarse, and which parts of it are not.

The networks judge blur over all that they are shown. Sharp surroundings make them take a soft face
for a sharp one, which costs most of the gain.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL.Image import Resampling

from keras_gln.faces.grid import Grid
from keras_gln.faces.heads import Head, Window
from keras_gln.faces.reduction import reduce
from keras_gln.media.pixels import luma, resize

CORE = 0.6  # of a head's side, which is never cut off
# A line is sharper if the grid leaves this many times as much unexplained as in the core, in a mean
# of this power. A soft head's grain is even, so there a few sharp edges must count for more.
TRACED_TEST, SOFT_TEST = (1.5, 1), (1.3, 2)
FAINT = 0.5 / 255
# What the source pixels leave unexplained is noise up to this many times the usual, or this level.
NOISE_SPREAD, NOISE_LEVEL = 3, 1.5 / 255
# A caption's least contrast, the most of a picture that it covers, and the least, in patches.
CAPTION_LEVEL, CAPTION_SHARE, FEWEST_PATCHES = 3 / 255, 0.2, 6


def coarse_extent(head: Head, picture: np.ndarray, window: Window) -> Window:
    """The window, cut short on each side where a sharper line first crosses it."""
    plane = luma(picture[window])
    unexplained = np.abs(head.grid.within(window).fit(plane).unexplained[..., 0])
    rows, columns = (
        slice(max(0, core.start - span.start), core.stop - span.start)
        for core, span in zip(
            head.window(round(CORE * head.side), picture.shape), window, strict=True
        )
    )
    plane = plane[..., 0]
    top, bottom = _coarse_lines(plane[:, columns], unexplained[:, columns], rows, head.grid)
    left, right = _coarse_lines(plane[rows].T, unexplained[rows].T, columns, head.grid)
    down, across = window[0].start, window[1].start
    return slice(down + top, down + bottom), slice(across + left, across + right)


def sharp_parts(unexplained: np.ndarray, period: float) -> np.ndarray | None:
    """Where a head's window has finer detail than its face, as a small map from 0 to 1."""
    finer = _in_patches(unexplained, period)
    height, width = finer.shape
    middle = finer[height // 3 : height - height // 3, width // 3 : width - width // 3]
    return _above(finer, max(NOISE_LEVEL, NOISE_SPREAD * float(np.median(middle))))


def captions(picture: np.ndarray, reduction: float) -> np.ndarray | None:
    """The same for a whole picture. Grain and dots are uneven, so it takes more to stand out."""
    plane, (height, width, _) = luma(picture), picture.shape
    held = resize(reduce(plane, reduction)[..., 0], height, width, Resampling.LANCZOS)
    finer = _in_patches(plane - held[..., None], reduction)
    noise = max(CAPTION_LEVEL, NOISE_SPREAD * float(np.quantile(finer, 1 - CAPTION_SHARE)))
    if (found := _above(finer, noise)) is None or (found == 1).sum() < FEWEST_PATCHES:
        return None
    around = sliding_window_view(np.pad(found[..., 0], 1), (3, 3))  # the gaps between the strokes
    return around.max(axis=(2, 3))[..., None]


def _in_patches(unexplained: np.ndarray, period: float) -> np.ndarray:
    """Its size, in patches of two source pixels."""
    height, width = (max(1, round(length / (2 * period))) for length in unexplained.shape[:2])
    return resize(np.abs(unexplained).mean(-1), height, width, Resampling.BILINEAR)


def _above(finer: np.ndarray, noise: float) -> np.ndarray | None:
    return (finer / noise - 1).clip(0, 1)[..., None] if finer.max() > noise else None


def _coarse_lines(
    lines: np.ndarray, unexplained: np.ndarray, core: slice, grid: Grid
) -> tuple[int, int]:
    (sharper, power), period = TRACED_TEST if grid.is_traced else SOFT_TEST, math.ceil(grid.period)
    # A median passes over the single lines that a blocky grid gives to the wrong block.
    padded = np.pad((unexplained**power).mean(1) ** (1 / power), 2, "edge")
    finer = np.median(sliding_window_view(padded, 5), axis=1)
    is_sharp = finer > sharper * np.median(finer[core]) + FAINT
    steps = np.abs(np.diff(lines, axis=0)).mean(1)
    start = len(lines) - _end(is_sharp[::-1], steps[::-1], len(lines) - core.start, period)
    return start, _end(is_sharp, steps, core.stop, period)


def _end(is_sharp: np.ndarray, steps: np.ndarray, first: int, period: int) -> int:
    """An edge spoils the fit a few periods before it, so the cut is at the largest step nearby."""
    beyond = np.flatnonzero(is_sharp[first:])
    if not beyond.size:
        return len(is_sharp)
    start = max(first, first + int(beyond[0]) - period) - 1
    return start + 1 + int(steps[start : start + 4 * period].argmax())
