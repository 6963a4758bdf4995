"""Toned pictures, such as sepia prints, whose colour follows from their brightness alone.

A face network would give them pink lips and grey eyes. So it restores their brightness, and the
tone is put back afterwards.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from keras_gln.media.pixels import luma, resize_channels

BLOCK = 4  # pixels that are judged together, since JPEG blurs colour
FEWEST_BLOCKS, ENOUGH_BLOCKS = 16, 36  # a curve fits a few by chance, so it must fit them better
BROAD = 8  # blocks
LONGEST = 192  # a larger picture is judged by some of its pixels
# How far colour may stray from the tone, by its root mean square: in levels, or as a share of its
# strength. At 32 pixels, this takes in toned faces at JPEG 75, and about 4% of those in colour.
STRAY_LEVEL, STRAY_SHARE = 2.4 / 255, 0.08
WORST_STRAY = 7  # times that, in any one block
RIDGE = 1e-5 * np.eye(4)


@dataclass(frozen=True)
class Tone:
    """
    Attributes:
        curve: (4, 3) coefficients of a cubic from luma to chroma.
        stains: The colour that it leaves unexplained in each block, as of a stain or a tint.
    """

    curve: np.ndarray
    stains: np.ndarray

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Tone | None":
        """None for a picture in full colour."""
        step = math.ceil(max(pixels.shape[:2]) / LONGEST)
        pixels = pixels[::step, ::step]
        down, across = map(_block_means, pixels.shape[:2])
        if len(down) * len(across) < FEWEST_BLOCKS:
            return None
        plane = luma(pixels)[..., 0]
        planes = np.concatenate([_powers(plane), pixels.transpose(2, 0, 1) - plane])
        blocks = (down @ planes @ across.T).reshape(len(planes), -1)
        powers, chroma = blocks[:4], blocks[4:]
        curve = np.linalg.solve(powers @ powers.T + RIDGE, powers @ chroma.T).astype(np.float32)
        stains = chroma - curve.T @ powers
        allowed = max(STRAY_LEVEL, STRAY_SHARE * _rms(chroma))
        allowed *= min(1, chroma.shape[1] / ENOUGH_BLOCKS) ** 0.5
        if _rms(stains) > allowed or np.abs(stains).max() > WORST_STRAY * allowed:
            return None
        return cls(curve, _without_noise(stains.T.reshape(len(down), len(across), 3), allowed))

    def applied(self, grey: np.ndarray) -> np.ndarray:
        """To an enlargement of the picture's luma."""
        chroma = _powers(grey[..., 0].clip(0, 1)).transpose(1, 2, 0) @ self.curve
        return grey + chroma + resize_channels(self.stains, *grey.shape[:2])


def _without_noise(stains: np.ndarray, level: float) -> np.ndarray:
    """Those that are broad, or else well above this level."""
    height, width = stains.shape[:2]
    broad = resize_channels(stains, math.ceil(height / BROAD), math.ceil(width / BROAD))
    broad = resize_channels(broad, height, width)
    fine = stains - broad
    return broad + fine * (np.abs(fine).max(axis=-1, keepdims=True) / level - 2).clip(0, 1)


def _powers(plane: np.ndarray) -> np.ndarray:
    centred = plane - 0.5
    squared = centred * centred
    return np.array([np.ones_like(plane), centred, squared, squared * centred])


def _rms(values: np.ndarray) -> float:
    return float(np.vdot(values, values) / values.size) ** 0.5


@lru_cache(maxsize=16)
def _block_means(length: int) -> np.ndarray:
    """The matrix that averages a line of pixels in blocks."""
    impulses = np.eye(length, dtype=np.float32)[..., None]
    return resize_channels(impulses, max(1, length // BLOCK), length)[..., 0]
