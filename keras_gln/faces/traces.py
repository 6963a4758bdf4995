"""Finds the grid that a picture was enlarged from, by the traces that resampling leaves.

Blocks have all their slope at their edges, and smooth kernels bend most at their centres.
"""

from dataclasses import dataclass, replace

import numpy as np
from PIL.Image import Resampling

from keras_gln.faces.grid import FEWEST_PIXELS, Grid

PADDING = 16  # of the transform, which is how finely a period is found
PROMINENCE = 12  # times the median power. Blurred validation faces reach 8
MISFIT = 0.5  # a real grid leaves at most this much of what one half a period away leaves
# What real source pixels leave unexplained, at most, as a share of the steps between them.
FLAT_BLOCKS, SMOOTH_ENOUGH = 0.2, 0.3
JPEG_BLOCK = 8
SMOOTH_KERNELS = {
    Resampling.BICUBIC: 0.9,
    Resampling.BILINEAR: 1,
    Resampling.LANCZOS: 1,
}  # handicaps


def blocky_grid(plane: np.ndarray) -> Grid | None:
    traces = _Traces.of(plane, order=1, step=1)
    power = traces.power / np.sin(np.pi * traces.frequencies.clip(1e-3)) ** 2
    searched = traces.frequencies >= FEWEST_PIXELS / max(plane.shape)
    strongest = power[searched].max()
    if strongest <= PROMINENCE * np.median(power[searched]):
        return None
    # The harmonics are as strong as the fundamental, so the first strong peak is taken.
    first = int(np.argmax(searched & (power > 0.4 * strongest)))
    peak = first + int(power[first : first + 2 * PADDING].argmax())
    grid = replace(traces.crests(peak), kernel=Resampling.NEAREST)
    return (
        grid
        if _doubt(grid, plane) < MISFIT and _detail_between(grid, plane) < FLAT_BLOCKS
        else None
    )


def smooth_grid(plane: np.ndarray, ranges: np.ndarray) -> Grid | None:
    """Its period lies in one of these ranges, each of about an octave."""
    grids = filter(None, (_smooth_grid(plane, *periods) for periods in ranges))
    doubts = {grid: _doubt(grid, plane) for grid in grids}
    if proven := [grid for grid, doubt in doubts.items() if doubt < MISFIT]:
        return max(proven, key=lambda grid: grid.period)  # any others are its harmonics
    return min(doubts, key=doubts.__getitem__, default=None)


def _smooth_grid(plane: np.ndarray, shortest: float, longest: float) -> Grid | None:
    traces = _Traces.of(plane, order=2, step=max(1, round(shortest / 2.3)))
    searched = (1 / longest < traces.frequencies) & (traces.frequencies < 1 / shortest)
    if not searched.any():
        return None
    # JPEG leaves traces too. So a peak at a harmonic of its blocks must also explain the picture.
    harmonics = traces.frequencies * JPEG_BLOCK
    like_jpeg = np.abs(harmonics - harmonics.round()) < 1.2 * JPEG_BLOCK / min(plane.shape)
    for kind, needs_proof in ((like_jpeg, True), (~like_jpeg, False)):
        power = traces.power * (searched & kind)
        if power.max() > PROMINENCE * np.median(traces.power[searched]):
            corners = _half_a_period_away(traces.crests(int(power.argmax())))
            grids = (replace(corners, kernel=kernel) for kernel in SMOOTH_KERNELS)
            grid = min(grids, key=lambda each: SMOOTH_KERNELS[each.kernel] * _misfit(each, plane))
            if _detail_between(grid, plane) > SMOOTH_ENOUGH:
                continue
            if not needs_proof or _doubt(grid, plane) < MISFIT:
                return grid
    return None


@dataclass(frozen=True)
class _Traces:
    """How the size of a picture's differences varies across it and down it."""

    frequencies: np.ndarray
    spectra: list[np.ndarray]
    offset: float  # from a sample's index to its place in the picture

    @classmethod
    def of(cls, plane: np.ndarray, order: int, step: int) -> "_Traces":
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
        """The grid whose lines lie on this wave's crests, a quarter turn after it rises most."""
        period = float(1 / self.frequencies[index])
        turns = (0.25 - np.angle(spectrum[index]) / (2 * np.pi) for spectrum in self.spectra)
        x, y = (float(period * turn + self.offset) for turn in turns)
        return Grid(period, x, y, is_traced=True)


def _doubt(grid: Grid, plane: np.ndarray) -> float:
    return _misfit(grid, plane) / max(_misfit(_half_a_period_away(grid), plane), 1e-9)


def _detail_between(grid: Grid, plane: np.ndarray) -> float:
    """A fence or a screen of dots is periodic too, but its grid leaves much unexplained."""
    fit = grid.fit(plane[..., None])
    coarse = fit.source_pixels
    near, far = (
        np.abs(coarse[apart:] - coarse[:-apart]).mean()
        + np.abs(coarse[:, apart:] - coarse[:, :-apart]).mean()
        for apart in (1, 2)
    )
    is_chequered = far <= near  # as dots are, and no picture is
    return np.inf if is_chequered else float(2 * np.abs(fit.unexplained).mean() / near)


def _misfit(grid: Grid, plane: np.ndarray) -> float:
    return float(np.abs(grid.fit(plane[..., None]).unexplained).mean())


def _half_a_period_away(grid: Grid) -> Grid:
    return grid.moved(grid.period / 2, grid.period / 2)
