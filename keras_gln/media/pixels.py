"""Colour, rounding and resampling, written once for NumPy arrays and for exported graphs.

Pixels are floats in [0, 1], with channels last. A graph passes `keras.ops` as `ops`.
"""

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


def area(pixels: np.ndarray) -> int:
    return pixels.shape[0] * pixels.shape[1]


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
    return np.divide(levels, np.iinfo(levels.dtype).max, dtype=np.float32)


def resize(
    plane: np.ndarray,
    height: int,
    width: int,
    resampler: Image.Resampling = BICUBIC,
    box: Any = None,
) -> np.ndarray:
    """Resample one 2-D plane of uint8 or float32, or its (left, top, right, bottom) `box`."""
    return np.asarray(Image.fromarray(plane).resize((width, height), resampler, box))


def resize_channels(
    pixels: np.ndarray,
    height: int,
    width: int,
    box: Any = None,
    resampler: Image.Resampling = BICUBIC,
) -> np.ndarray:
    """Resampling of uint8 or float32 pixels with any number of channels."""
    if pixels.shape[:2] == (height, width) and box is None:
        return pixels
    if pixels.dtype == np.uint8 and pixels.shape[-1] == 3:
        return resize(pixels, height, width, resampler, box)
    resized = np.empty((height, width, pixels.shape[-1]), pixels.dtype)
    for channel in range(pixels.shape[-1]):
        resized[..., channel] = resize(pixels[..., channel], height, width, resampler, box)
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


def fade(length: int, at_start: float, at_end: float) -> np.ndarray:
    """Weights that fall smoothly from 1 to 0, over this many pixels at each end."""
    inward = np.arange(length, dtype=np.float32) + 0.5
    shares = np.minimum(inward / max(at_start, 0.5), inward[::-1] / max(at_end, 0.5))
    return np.sin(np.pi / 2 * np.minimum(shares, 1)) ** 2
