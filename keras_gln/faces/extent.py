"""How far around a coarse head the picture is just as coarse.

The networks judge blur over all that they are shown. Sharp surroundings make them take a soft face
for a sharp one, which costs most of the gain.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from keras_gln.faces.heads import Head, Window
from keras_gln.media.pixels import luma

CORE = 0.6  # of a head's side, which is never cut off
SHARPER = 1.5  # times what the cells leave unexplained in a line through the core
FAINT = 0.5 / 255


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
    plane, cell = plane[..., 0], math.ceil(head.grid.period)
    top, bottom = _coarse_lines(plane[:, columns], unexplained[:, columns], rows, cell)
    left, right = _coarse_lines(plane[rows].T, unexplained[rows].T, columns, cell)
    down, across = window[0].start, window[1].start
    return slice(down + top, down + bottom), slice(across + left, across + right)


def _coarse_lines(
    lines: np.ndarray, unexplained: np.ndarray, core: slice, cell: int
) -> tuple[int, int]:
    # A median passes over the single lines that a blocky grid gives to the wrong cell.
    padded = np.pad(unexplained.mean(1), 2, "edge")
    finer = np.median(sliding_window_view(padded, 5), axis=1)
    is_sharp = finer > SHARPER * np.median(finer[core]) + FAINT
    steps = np.abs(np.diff(lines, axis=0)).mean(1)
    start = len(lines) - _end(is_sharp[::-1], steps[::-1], len(lines) - core.start, cell)
    return start, _end(is_sharp, steps, core.stop, cell)


def _end(is_sharp: np.ndarray, steps: np.ndarray, first: int, cell: int) -> int:
    """An edge spoils the fit a few cells before it, so the cut is at the largest step nearby."""
    beyond = np.flatnonzero(is_sharp[first:])
    if not beyond.size:
        return len(is_sharp)
    start = max(first, first + int(beyond[0]) - cell) - 1
    return start + 1 + int(steps[start : start + 4 * cell].argmax())
