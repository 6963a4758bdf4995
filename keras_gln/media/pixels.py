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


def is_grey(pixels: np.ndarray) -> bool:
    """Whether they have no colour, even if stored as RGB."""
    return all((pixels[..., 0] == pixels[..., other]).all() for other in range(1, pixels.shape[-1]))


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


def bicubic_taps(scale: int) -> np.ndarray:
    """(scale, 5) weights: how each step of an enlarged pixel draws on the five pixels around it."""
    impulses = np.eye(5, dtype=np.float32)
    return resize(impulses, 5 * scale, 5)[2 * scale : 3 * scale]


def blend(under: np.ndarray, over: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """From `under` to `over` as `weight` goes from 0 to 1. Whole levels stay whole."""
    if under.dtype.kind == "f":
        return under + weight * (over - under)
    return np.rint(under + weight * np.subtract(over, under, dtype=np.float32)).astype(under.dtype)


def rising(length: int, width: float | None = None) -> np.ndarray:
    """Weights that rise smoothly from 0 to 1, over all of `length` or its first `width` pixels."""
    inward = (np.arange(length, dtype=np.float32) + 0.5) / (width or length or 1)
    return np.sin(np.pi / 2 * np.minimum(inward, 1)) ** 2


def feather(
    shape: Sequence[int], width: float, fading: Sequence[tuple[bool, bool]] = ((True, True),) * 2
) -> np.ndarray:
    """Weights that fall smoothly to 0 over `width` pixels, at each axis's `fading` ends."""
    ramps = []
    for length, (at_start, at_end) in zip(shape, fading, strict=True):
        ramp, flat = rising(length, width), np.ones(length, np.float32)
        ramps.append(np.minimum(ramp if at_start else flat, ramp[::-1] if at_end else flat))
    return np.outer(*ramps)[..., None]
