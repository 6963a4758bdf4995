"""Measures how much detail a head really has.

The old pixels of a once enlarged head are recovered from their ripple. Any other head is judged by
where its spectrum falls away.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from keras_gln.faces.grid import FEWEST_CELLS, Grid
from keras_gln.faces.heads import Head
from keras_gln.faces.ripples import blocky_grid, smooth_grid
from keras_gln.media.pixels import luma

SMALLEST_MEASURED = 48  # the networks themselves undo all the softness that a smaller head can have
MEASURED_SHARE = 0.9  # of a head's side

# A sharp face's power falls with the cube of the frequency, to within about 6 dB.
FALL = 3
BANDS_AN_OCTAVE = 4
COARSE_CYCLES = (4.5, 12)  # across the measured square; these set the level of the rest
SOFT = 0.1  # of the power that a sharp face would have
CELLS_A_CYCLE = 2.4  # at that frequency; best for blurred validation faces
ENLARGED_PERIODS = (1.15, 2.2)  # as multiples of the period that this gives


def measured(head: Head, picture: np.ndarray) -> Head:
    """The head, with the grid that it has in this picture."""
    rows, columns = head.window(round(MEASURED_SHARE * head.side), picture.shape)
    crop = picture[rows, columns]
    if head.side < SMALLEST_MEASURED or min(crop.shape[:2]) < SMALLEST_MEASURED / 2:
        return head
    plane = luma(crop)[..., 0]
    grid, period = blocky_grid(plane), _softness(plane)
    if grid is None and period > 1:
        grid = smooth_grid(plane, *(period * times for times in ENLARGED_PERIODS))
    return replace(head, grid=grid.moved(columns.start, rows.start) if grid else Grid(period))


def _softness(plane: np.ndarray) -> float:
    """The period of the cells that would hold all of its detail, apart from noise."""
    window, bands, counts = _spectrum_tables(*plane.shape)
    power = np.abs(np.fft.rfft2((plane - plane.mean()) * window)) ** 2
    power = np.bincount(bands, power.ravel()) / counts
    cycles, side = 2 ** (np.arange(len(power)) / BANDS_AN_OCTAVE), min(plane.shape)
    noise = power[cycles > side / 2].min()
    kept = (COARSE_CYCLES[0] <= cycles) & (cycles <= side / 2)
    cycles, detail = cycles[kept], np.maximum(power[kept] - 0.8 * noise, 1e-12)
    levels = np.log(detail * cycles**FALL)
    above = levels - levels[cycles <= COARSE_CYCLES[1]].mean() - np.log(SOFT)
    weak = int(np.argmax((above < 0) & (cycles > COARSE_CYCLES[0] * 1.5)))
    if not weak:
        return 1.0
    cut = np.interp(0, above[[weak, weak - 1]], cycles[[weak, weak - 1]])
    return float(np.clip(side / (CELLS_A_CYCLE * cut), 1, side / FEWEST_CELLS))


@lru_cache(maxsize=4)
def _spectrum_tables(height: int, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The window, each frequency's band, and how many each band has."""
    window = np.outer(np.hanning(height), np.hanning(width)).astype(np.float32)
    cycles = min(height, width) * np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
    bands = np.rint(BANDS_AN_OCTAVE * np.log2(cycles.clip(1))).astype(np.uint8).ravel()
    return window, bands, np.bincount(bands).clip(1)
