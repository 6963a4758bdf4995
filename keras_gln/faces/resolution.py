"""Measures how much detail a head really has.

The source pixels of a once enlarged head are recovered from its resampling traces. Any other head
has as many as the reduction network would leave it.
"""

import math
from dataclasses import replace

import numpy as np

from keras_gln.faces.grid import FEWEST_PIXELS, Grid
from keras_gln.faces.heads import Head
from keras_gln.faces.reduction import PATCH, best_reduction
from keras_gln.faces.traces import blocky_grid, smooth_grid
from keras_gln.media.pixels import luma

SMALLEST_MEASURED = 48  # the networks themselves undo all the softness that a smaller head can have
COARSEST_DIRECT = 1.8  # and they undo this much enlargement
MEASURED_SHARE, FACE_SHARE = 0.9, 0.75  # of a head's side, for its traces and for the network
FACE_BOOST = 1.2  # a soft head in a sharp photo gains from a little more, on validation faces
TRACED_SIDE = 192
ENLARGED_PERIODS = (0.9, 1.8), (1.35, 2.7), (2, 4)  # as multiples of the best reduction


def measured(head: Head, picture: np.ndarray, reduction: float | None = None) -> Head:
    """The head, with the grid that it has in this picture. Its `reduction` may be known already."""
    rows, columns = head.window(round(MEASURED_SHARE * head.side), picture.shape)
    crop = picture[rows, columns]
    if head.side < SMALLEST_MEASURED or min(crop.shape[:2]) < SMALLEST_MEASURED / 2:
        return head
    plane = luma(crop)[..., 0]
    if reduction is None:
        side = min(max(2 * PATCH, FACE_SHARE * head.side), MEASURED_SHARE * head.side)
        reduction = best_reduction(picture[head.window(round(side), picture.shape)]) or 1
    coarsest = head.side / FEWEST_PIXELS
    period = min(reduction, coarsest)
    grid = blocky_grid(plane)
    if grid is None and period > 1.1:
        grid = smooth_grid(plane, period * np.array(ENLARGED_PERIODS))
    if grid:
        return replace(head, grid=grid.moved(columns.start, rows.start))
    period *= FACE_BOOST if period >= COARSEST_DIRECT else 1
    return replace(head, grid=Grid(min(period, coarsest)))


def enlargement(picture: np.ndarray, reduction: float) -> float | None:
    """The factor that all of a soft picture was enlarged by, if two distant parts show one."""
    if max(picture.shape[:2]) <= 2 * TRACED_SIDE or reduction * FEWEST_PIXELS > TRACED_SIDE / 2:
        return None
    (height, width), periods = picture.shape[:2], []
    for share in (0.3, 0.7):
        part = picture[Head(share * width, share * height, 0).window(TRACED_SIDE, picture.shape)]
        if not (grid := smooth_grid(luma(part)[..., 0], reduction * np.array(ENLARGED_PERIODS))):
            return None
        periods.append(grid.period)
    return periods[0] if math.isclose(*periods, rel_tol=0.03) else None


def is_coarse(head: Head) -> bool:
    """Whether it has so few pixels of its own that it is reduced to them, even in a sharp photo."""
    return head.grid.period >= COARSEST_DIRECT
