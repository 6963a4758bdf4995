"""Measures how much detail a head really has.

Enlarging leaves a ripple with the period of the old pixels, from which they can be recovered almost
exactly. A head without one is judged by where its spectrum falls away.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np
from PIL import Image

from keras_gln.faces.grid import Grid
from keras_gln.faces.heads import Head
from keras_gln.media.pixels import luma

SMALLEST_MEASURED = 48  # the networks themselves undo all the softness that a smaller head can have
FEWEST_CELLS = 10

# Ripples
PADDING = 16  # of their transform, which is how finely a period is found
PROMINENCE = 10  # times the median power
MISFIT = 0.5  # at most this much of what a grid half a cell away leaves unexplained
SMOOTH_KERNELS = (Image.Resampling.BICUBIC, Image.Resampling.BILINEAR, Image.Resampling.LANCZOS)

# Spectra. A sharp face's power falls with the cube of the frequency, within about 6 dB.
FALL = 3
BANDS_AN_OCTAVE = 4
COARSE_CYCLES = (4.5, 12)  # across the measured square; every head that is measured has these
SOFT = 0.1  # of the power that a sharp face would have
CELLS_A_CYCLE = 2.4


def measured(head: Head, picture: np.ndarray, share: float = 0.9) -> Head:
    """The head with its grid, as judged from this `share` of its side."""
    if head.side < SMALLEST_MEASURED:
        return head
    rows, columns = head.window(round(share * head.side), picture.shape)
    plane = luma(picture[rows, columns])
    if min(plane.shape[:2]) < SMALLEST_MEASURED / 2:
        return head
    grid = _enlarged_from(plane)
    if grid is None:
        return replace(head, grid=Grid(_softness(plane[..., 0])))
    return replace(head, grid=grid.moved(columns.start, rows.start))


def _enlarged_from(plane: np.ndarray) -> Grid | None:
    def misfit(grid: Grid) -> float:
        return float(np.abs(grid.fit(plane).unexplained).mean())

    def is_real(grid: Grid) -> bool:
        """JPEG's blocks ripple too, but no picture follows from them."""
        return misfit(grid) < MISFIT * misfit(grid.moved(grid.period / 2, grid.period / 2))

    return min(filter(is_real, _candidates(plane[..., 0])), key=misfit, default=None)


def _candidates(plane: np.ndarray) -> Iterator[Grid]:
    """Blocks have all their slope at the cells' edges. Smooth kernels bend most at their centres."""
    if edges := _ripple(plane, order=1):
        yield replace(edges, kernel=Image.Resampling.NEAREST)
    if centres := _ripple(plane, order=2):
        corner = centres.moved(-centres.period / 2, -centres.period / 2)
        yield from (replace(corner, kernel=kernel) for kernel in SMOOTH_KERNELS)


def _ripple(plane: np.ndarray, order: int) -> Grid | None:
    """The grid whose lines lie where the differences of this order are largest, if any do."""
    length = PADDING * max(plane.shape)
    spectra = []
    for axis in (1, 0):
        profile = np.sqrt(np.abs(np.diff(plane, order, axis))).mean(1 - axis)
        spectra.append(np.fft.rfft(np.diff(profile) * np.hanning(len(profile) - 1) ** 0.5, length))
    frequencies = np.fft.rfftfreq(length)
    power = np.abs(spectra[0] * spectra[1]) / np.sin(np.pi * frequencies.clip(1 / length)) ** 2
    power[frequencies < FEWEST_CELLS / max(plane.shape)] = 0
    if power.max() <= PROMINENCE * np.median(power):
        return None
    # Blocks have harmonics as strong as their fundamental, so the first strong peak is taken.
    first = int(np.argmax(power > 0.4 * power.max()))
    peak = first + int(power[first : first + 2 * PADDING].argmax())
    period = 1 / frequencies[peak]
    # Each difference moves a sample by half a pixel, and the profile's own one turns it a quarter.
    turns = (0.25 - np.angle(spectrum[peak]) / (2 * np.pi) for spectrum in spectra)
    x, y = (float(period * turn + order / 2 + 1) for turn in turns)
    return Grid(float(period), x, y)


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
