"""Says how far to reduce a picture so that its grain, dots and blur are gone and its detail is not.

A small network judges the spectra of some patches, at their own resolution. It learned from
simulated scans, each restored from many sizes. The patches are few, so any picture costs the same.
"""

import math
from functools import cache
from pathlib import Path

import numpy as np
from PIL.Image import Resampling

from keras_gln.media.pixels import resize_channels
from keras_gln.runtime.litert import LiteNetwork

GRAPH = Path(__file__).with_name("reduction.tflite")
PATCH, MOST_PATCHES = 32, 64
SURE = 0.3  # the log-odds above which a picture is restored
COARSE = 2.2  # a patch shows too little of anything coarser, so it is judged again at half its size
LONGEST_STEP = 8
LEAST_PICTURE = 0.08  # the contrast between broad areas, as a share of that between pixels

RING_EDGES = (0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 7, 8.5, 10.5, 12.5, 15, 18, 24)  # in cycles a patch
OPPONENTS = np.array([[1, 1, 1], [1.5, 0, -1.5], [-1, 2, -1]], np.float32) * (255 / 3)
FAINT_POWER, FAINT_STEP = 0.02, 0.3  # in 8-bit levels; rounding leaves about this much


def best_reduction(pixels: np.ndarray) -> float | None:
    """The factor, of 1 or more, from which to restore them. None if they are best left alone."""
    if min(pixels.shape[:2]) < PATCH:
        return None
    odds, factor = _judge(patches := patches_of(pixels))
    if odds < SURE or _is_all_texture(patches):
        return None
    step, remaining = 1, factor
    while remaining > COARSE and step < LONGEST_STEP and min(pixels.shape[:2]) >= 4 * PATCH * step:
        step *= 2
        if (remaining := _judge(patches_of(pixels, step))[1]) > COARSE:
            factor = max(factor, step * remaining)
    return factor


def reduce(pixels: np.ndarray, factor: float) -> np.ndarray:
    """With Lanczos's filter, which lets the least of a screen through for the detail it keeps."""
    height, width = (max(1, round(length / factor)) for length in pixels.shape[:2])
    if (height, width) == pixels.shape[:2]:
        return pixels
    return resize_channels(pixels, height, width, resampler=Resampling.LANCZOS).clip(0, 1)


def features(patches: np.ndarray) -> np.ndarray:
    """A row for each patch of one picture. They are logarithms, since what counts is ratios."""
    channels = patches.shape[-1]
    mixing = OPPONENTS if channels == 3 else OPPONENTS.sum(axis=1, keepdims=True)
    planes = (mixing @ patches.reshape(-1, channels).T).reshape(3, -1, PATCH, PATCH)
    level = planes.mean(axis=(2, 3), keepdims=True)
    planes -= level
    transform, rings, axes = _tables()
    rows = (planes.reshape(-1, PATCH) @ transform[: PATCH // 2 + 1].T).reshape(
        -1, PATCH, PATCH // 2 + 1
    )
    spectra = (transform @ rows).reshape(3, len(patches), -1)
    power = spectra.real**2 + spectra.imag**2 + FAINT_POWER

    columns = [level[0, :, 0]]
    for each in (power[0], power[1] + power[2]):
        logs, strength = np.log(each), np.log(each @ rings)
        columns += [strength, strength - logs @ rings, np.log(each**2 @ rings) - 2 * strength]
    # A screen or a paper's texture peaks at the same frequencies in every patch.
    shared = np.log(power[0]).mean(axis=0)
    peaks = np.where(rings > 0, shared[:, None], -np.inf).max(axis=0) - shared @ rings
    columns.append(np.tile(peaks - 2.3 / math.sqrt(len(patches)), (len(patches), 1)))
    columns.append(np.log(power[0] @ axes) - columns[1][:, :-1])
    return np.hstack([*columns, _edges(planes[0])], dtype=np.float32)


def patches_of(pixels: np.ndarray, step: int = 1) -> np.ndarray:
    """Spread evenly over the picture, with each pixel the mean of `step` by `step`."""
    side, (height, width) = PATCH * step, pixels.shape[:2]
    thinning = max(1, math.sqrt(height * width / side**2 / MOST_PATCHES))
    down = min(MOST_PATCHES, max(1, round(height / side / thinning)))
    across = min(MOST_PATCHES // down, max(1, round(width / side / thinning)))
    tops, lefts = (
        np.linspace(0, length - side, count).astype(int)
        for length, count in ((height, down), (width, across))
    )
    cut = [pixels[top : top + side, left : left + side] for top in tops for left in lefts]
    if step > 1:
        cut = [each.reshape(PATCH, step, PATCH, step, -1).mean(1).mean(2) for each in cut]
    return np.array(cut)


def _judge(patches: np.ndarray) -> tuple[float, float]:
    """The log-odds that restoring helps, and the factor."""
    odds, octaves = _network()(features(patches))[0].tolist()
    return odds, 2 ** max(0, octaves)


def _is_all_texture(patches: np.ndarray) -> bool:
    """As a swatch of cloth is. With no picture under it, the texture is the picture."""
    quarters = patches.reshape(-1, PATCH // 2, 2, PATCH // 2 * patches.shape[-1]).mean(axis=(1, 3))
    return bool(quarters.std() < LEAST_PICTURE * patches[..., 0].std())


def _edges(planes: np.ndarray) -> np.ndarray:
    """At three scales, how large the steps between pixels are, and how uneven. Noise is even."""
    columns = []
    for _ in range(3):
        across, down = np.diff(planes, axis=2), np.diff(planes, axis=1)
        for steps in (
            np.abs(np.diff(across, axis=1)),
            np.abs(across[:, 1:]) + np.abs(down[..., 1:]),
        ):
            steps = steps.reshape(len(planes), -1) + FAINT_STEP
            usual = np.log(steps.mean(1))
            columns += [usual, np.log(steps.max(1)) - usual, usual - np.log(steps).mean(1)]
        planes = planes[:, ::2] + planes[:, 1::2]
        planes = (planes[..., ::2] + planes[..., 1::2]) / 4
    return np.stack(columns, axis=1)


@cache
def _tables() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Matrices for a windowed Fourier transform, and for means over its rings and their axes."""
    taper = np.sin(np.pi * (np.arange(PATCH, dtype=np.float32) + 0.5) / PATCH)
    down, across = np.fft.fftfreq(PATCH, 1 / PATCH)[:, None], np.arange(PATCH // 2 + 1)
    ring = np.digitize(np.hypot(down, across).ravel(), RING_EDGES)
    rings = (ring[:, None] == np.arange(1, len(RING_EDGES))).astype(np.float32)
    axes = rings[:, :-1] * (down * across == 0).reshape(-1, 1)
    transform = np.fft.fft(np.diag(2**0.5 * taper), axis=0, norm="ortho")
    return transform, rings / rings.sum(0), axes / axes.sum(0)


@cache
def _network() -> LiteNetwork:
    return LiteNetwork(GRAPH.read_bytes())
