"""Finds the grid that a picture was enlarged from, by the ripple that enlarging leaves.

Blocks have all their slope at the cells' edges, and smooth kernels bend most at their centres.
"""

from dataclasses import dataclass, replace

import numpy as np
from PIL.Image import Resampling

from keras_gln.faces.grid import FEWEST_CELLS, Grid

PADDING = 16  # of the transform, which is how finely a period is found
PROMINENCE = 12  # times the median power. Blurred validation faces reach 8
MISFIT = 0.5  # a real grid leaves at most this much of what one half a cell away leaves
JPEG_BLOCK = 8
SMOOTH_KERNELS = {
    Resampling.BICUBIC: 0.9,
    Resampling.BILINEAR: 1,
    Resampling.LANCZOS: 1,
}  # handicaps


def blocky_grid(plane: np.ndarray) -> Grid | None:
    ripples = _Ripples.of(plane, order=1, step=1)
    power = ripples.power / np.sin(np.pi * ripples.frequencies.clip(1e-3)) ** 2
    searched = ripples.frequencies >= FEWEST_CELLS / max(plane.shape)
    strongest = power[searched].max()
    if strongest <= PROMINENCE * np.median(power[searched]):
        return None
    # The harmonics are as strong as the fundamental, so the first strong peak is taken.
    first = int(np.argmax(searched & (power > 0.4 * strongest)))
    peak = first + int(power[first : first + 2 * PADDING].argmax())
    grid = replace(ripples.crests(peak), kernel=Resampling.NEAREST)
    return grid if _is_real(grid, plane) else None


def smooth_grid(plane: np.ndarray, shortest: float, longest: float) -> Grid | None:
    """Its period is between these two."""
    ripples = _Ripples.of(plane, order=2, step=max(1, round(shortest / 2.3)))
    searched = (1 / longest < ripples.frequencies) & (ripples.frequencies < 1 / shortest)
    if not searched.any():
        return None
    # JPEG's blocks ripple too. So a peak at one of their harmonics must also explain the picture.
    harmonics = ripples.frequencies * JPEG_BLOCK
    like_jpeg = np.abs(harmonics - harmonics.round()) < 1.2 * JPEG_BLOCK / min(plane.shape)
    for kind, needs_proof in ((like_jpeg, True), (~like_jpeg, False)):
        power = ripples.power * (searched & kind)
        if power.max() > PROMINENCE * np.median(ripples.power[searched]):
            corners = _half_a_cell_away(ripples.crests(int(power.argmax())))
            grids = (replace(corners, kernel=kernel) for kernel in SMOOTH_KERNELS)
            grid = min(grids, key=lambda each: SMOOTH_KERNELS[each.kernel] * _misfit(each, plane))
            if not needs_proof or _is_real(grid, plane):
                return grid
    return None


@dataclass(frozen=True)
class _Ripples:
    """How the size of a picture's differences varies across it and down it."""

    frequencies: np.ndarray
    spectra: list[np.ndarray]
    offset: float  # from a sample's index to its place in the picture

    @classmethod
    def of(cls, plane: np.ndarray, order: int, step: int) -> "_Ripples":
        """To quieten noise, differences are taken `step` pixels apart, over averaged lines."""
        length, spectra = PADDING * max(plane.shape), []
        for lines in (plane, plane.T):
            count = len(lines) // (2 * step)
            lines = lines[: count * 2 * step].reshape(count, 2 * step, -1).mean(1)
            for _ in range(order):
                lines = lines[:, step:] - lines[:, :-step]
            changes = np.diff(np.sqrt(np.abs(lines)).mean(0))
            spectra.append(np.fft.rfft(changes * np.hanning(len(changes)) ** 0.5, length))
        return cls(np.fft.rfftfreq(length), spectra, offset=order * step / 2 + 1)

    @property
    def power(self) -> np.ndarray:
        return np.abs(self.spectra[0] * self.spectra[1])

    def crests(self, index: int) -> Grid:
        """The grid whose lines lie on this ripple's crests, a quarter turn after it rises most."""
        period = float(1 / self.frequencies[index])
        turns = (0.25 - np.angle(spectrum[index]) / (2 * np.pi) for spectrum in self.spectra)
        x, y = (float(period * turn + self.offset) for turn in turns)
        return Grid(period, x, y)


def _is_real(grid: Grid, plane: np.ndarray) -> bool:
    return _misfit(grid, plane) < MISFIT * _misfit(_half_a_cell_away(grid), plane)


def _misfit(grid: Grid, plane: np.ndarray) -> float:
    return float(np.abs(grid.fit(plane[..., None]).unexplained).mean())


def _half_a_cell_away(grid: Grid) -> Grid:
    return grid.moved(grid.period / 2, grid.period / 2)
