"""Colour, rounding and resampling, written once for NumPy arrays and for exported graphs.

Pixels are floats in [0, 1], with channels last. A graph passes `keras.ops` as `ops`.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np
from PIL import Image

Pixels = Any  # a NumPy array or a backend tensor

BICUBIC = Image.Resampling.BICUBIC
LUMA_WEIGHTS = np.array([[0.299], [0.587], [0.114]], np.float32)  # ITU-R BT.601, as in JPEG


def luma(pixels: Pixels) -> Pixels:
    """The Y channel of RGB or grey pixels, as a last axis of length 1."""
    return pixels if pixels.shape[-1] == 1 else pixels @ LUMA_WEIGHTS


def quantise(pixels: Pixels, peak: int = 255, ops: ModuleType = np) -> Pixels:
    """The nearest whole level from 0 to `peak`, still as floats."""
    return ops.round(ops.clip(pixels, 0, 1) * peak)


def to_8_bits(pixels: np.ndarray) -> np.ndarray:
    return quantise(pixels).astype(np.uint8)


def from_levels(levels: np.ndarray) -> np.ndarray:
    """Scale unsigned integers of any depth to [0, 1]."""
    return levels.astype(np.float32) / np.iinfo(levels.dtype).max


def resize(
    plane: np.ndarray, height: int, width: int, resampler: Image.Resampling = BICUBIC
) -> np.ndarray:
    """Resample one 2-D plane of uint8 or float32, keeping its type."""
    return np.asarray(Image.fromarray(plane).resize((width, height), resampler))


def resize_channels(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Bicubic resampling of float32 pixels with any number of channels."""
    if pixels.shape[:2] == (height, width):
        return pixels
    resized = np.empty((height, width, pixels.shape[-1]), np.float32)
    for channel in range(pixels.shape[-1]):
        resized[..., channel] = resize(pixels[..., channel], height, width)
    return resized


def feather(
    shape: Sequence[int], width: float, fading: Sequence[tuple[bool, bool]] = ((True, True),) * 2
) -> np.ndarray:
    """Weights that fall smoothly to 0 over `width` pixels, at each axis's `fading` ends."""
    ramps = []
    for length, (at_start, at_end) in zip(shape, fading, strict=True):
        inward = (np.arange(length, dtype=np.float32) + 0.5) / width
        rising, flat = np.sin(np.pi / 2 * inward.clip(0, 1)) ** 2, np.ones_like(inward)
        ramps.append(np.minimum(rising if at_start else flat, rising[::-1] if at_end else flat))
    return np.outer(*ramps)[..., None]
