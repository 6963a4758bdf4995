"""Keeps a clip's noise from flickering, which the networks would make up to 1.7 times as strong."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from keras_gln.media.source import Source

MEMORY = 0.5  # how much of the past a pixel keeps where nothing moves
STILL, MOVING = 1.5 / 255, 3 / 255  # the change of a patch's mean from one frame to the next
FINE_CHANGE = 6  # one pixel's own change counts as motion once it is this many times as large


def steadied(frames: Iterable[Source]) -> Iterator[Source]:
    """Each frame, mixed with those before it wherever they differ by no more than noise."""
    past = None
    for frame in frames:
        if past is not None and past.shape == frame.colour.shape:
            change = frame.colour - past
            frame = replace(frame, colour=frame.colour - MEMORY * _stillness(change) * change)
        past = frame.colour
        yield frame


def _stillness(change: np.ndarray) -> np.ndarray:
    """Noise cancels out over a patch, and motion does not."""
    motion = np.maximum(np.abs(_patch_means(change)), np.abs(change) / FINE_CHANGE)
    motion = _patch_means(motion @ np.full((change.shape[-1], 1), 1 / change.shape[-1], np.float32))
    return ((MOVING - motion) / (MOVING - STILL)).clip(0, 1)


def _patch_means(pixels: np.ndarray) -> np.ndarray:
    padded = np.pad(pixels, ((1, 1), (1, 1), (0, 0)), "edge")
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    return (rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]) / 9
