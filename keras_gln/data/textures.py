"""What film, paper and a scanner lay over a picture. Each texture has a deviation of about 1."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter

WOBBLE_PITCHES = 6  # a paper's ridges stay straight for about this many of their pitches


def grain(shape: Sequence[int], size: float, colour: float, rng: np.random.Generator) -> np.ndarray:
    white = (1 - colour) * rng.normal(size=(*shape[:2], 1)) + colour * rng.normal(size=shape)
    return _standardised(gaussian_filter(white, (size, size, 0)))


def paper(shape: Sequence[int], pitch: float, axes: int, rng: np.random.Generator) -> np.ndarray:
    """Ridges that run `axes` ways or, with none, an irregular surface that is lit from one side."""
    turn = rng.normal(0, 0.03) if rng.random() < 0.4 else rng.uniform(0, np.pi)
    if not axes:
        surface = grain((shape[0] + 1, shape[1] + 1, 1), pitch / 6, 0, rng)
        down, across = np.diff(surface, axis=0)[:, 1:], np.diff(surface, axis=1)[1:]
        return _standardised(np.sin(turn) * down + np.cos(turn) * across)
    rows, columns, _ = np.ogrid[: shape[0], : shape[1], :1]
    ridges, wobble = np.zeros((*shape[:2], 1)), rng.random() ** 2
    for angle in turn + np.pi * np.arange(axes) / axes:
        phase = 2 * np.pi / pitch * (rows * np.sin(angle) + columns * np.cos(angle))
        ridges += np.cos(phase + wobble * grain(ridges.shape, WOBBLE_PITCHES * pitch / 3, 0, rng))
    return ridges / np.sqrt(axes / 2)


def stripes(shape: Sequence[int], rng: np.random.Generator) -> np.ndarray:
    """Each row, or each column, is a little lighter or darker."""
    lines = (shape[0], 1, shape[2]) if rng.random() < 0.5 else (1, *shape[1:])
    return grain(lines, rng.uniform(0, 0.8), rng.uniform(0, 0.4), rng)


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)
