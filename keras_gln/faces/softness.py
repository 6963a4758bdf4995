"""Measures a head in a video by where its spectrum falls away.

The reduction network knows stills, and takes many a soft, compressed frame for a sharp one.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from keras_gln.faces.grid import FEWEST_PIXELS, Grid
from keras_gln.faces.heads import Head
from keras_gln.faces.resolution import MEASURED_SHARE, SMALLEST_MEASURED, is_coarse, measured
from keras_gln.media.pixels import luma

# A sharp face's power falls with the cube of the frequency, to within about 6 dB.
FALL = 3
BANDS_AN_OCTAVE = 4
COARSE_CYCLES = (4.5, 12)  # across the measured square; these set the level of the rest
SOFT = 0.1  # of the power that a sharp face would have
PIXELS_A_CYCLE = 2.4  # at that frequency; best for blurred validation faces


def measured_in_clip(head: Head, frame: np.ndarray) -> Head:
    """The head, with the grid that its resampling traces or else its spectrum show."""
    head = measured(head, frame)
    crop = frame[head.window(round(MEASURED_SHARE * head.side), frame.shape)]
    is_small = head.side < SMALLEST_MEASURED or min(crop.shape[:2]) < SMALLEST_MEASURED / 2
    if is_small or (head.grid.is_traced and is_coarse(head)):
        return head
    return replace(head, grid=Grid(_softness(luma(crop)[..., 0])))


def _softness(plane: np.ndarray) -> float:
    """The period of the source pixels that would hold all of its detail, apart from noise."""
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
    return float(np.clip(side / (PIXELS_A_CYCLE * cut), 1, side / FEWEST_PIXELS))


@lru_cache(maxsize=4)
def _spectrum_tables(height: int, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The window, each frequency's band, and how many each band has."""
    window = np.outer(np.hanning(height), np.hanning(width)).astype(np.float32)
    cycles = min(height, width) * np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
    bands = np.rint(BANDS_AN_OCTAVE * np.log2(cycles.clip(1))).astype(np.uint8).ravel()
    return window, bands, np.bincount(bands).clip(1)
