"""A picture at every size, without ever holding more than a third as much again.

Places are complex numbers, x + iy, so that multiplying scales and turns them.
"""

import math
from collections.abc import Callable

import numpy as np
from PIL import Image

from keras_gln.media.pictures import shallow, to_picture
from keras_gln.media.pixels import to_8_bits
from keras_gln.threads import in_parallel

BAND_PIXELS = 2**19
FINEST_STEP = 0.83  # of an octave's pixels, between a crop's samples; any closer would blur it


class Pyramid:
    """Holds the picture's octaves, each half as wide as the last, and resamples the nearest."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.height, self.width = pixels.shape[:2]
        levels = pixels if pixels.dtype == np.uint8 else _in_bands(_levels, pixels, 1)
        self._octaves = [np.ascontiguousarray(levels)]
        while min(self._octaves[-1].shape[:2]) >= 16:
            self._octaves.append(_in_bands(_halved, self._octaves[-1], 2))

    def window(self, step: float, left: int, top: int, width: int, height: int) -> np.ndarray:
        """Part of the picture as it is with pixels `step` wide. Its edges go on for ever."""
        number = min(max(0, math.floor(math.log2(step))), len(self._octaves) - 1)
        step /= 2**number
        if step == 1:
            return _cut(self._octaves[number], left, top, left + width, top + height)
        box = step * np.array([left, top, left + width, top + height])
        around = np.add(np.floor(box).astype(int), (-2, -2, 3, 3))
        picture = to_picture(_cut(self._octaves[number], *around))
        resampler = Image.Resampling.HAMMING if step > 1 else Image.Resampling.BICUBIC
        within = tuple(box - np.tile(around[:2], 2))
        return np.atleast_3d(np.asarray(picture.resize((width, height), resampler, within)))

    def squares(self, centres: np.ndarray, tops: np.ndarray, side: int) -> np.ndarray:
        """RGB crops of `side` pixels. Each of `tops` runs along a square's top edge."""
        crops = np.empty((len(centres), side, side, 3), np.float32)
        numbers = (
            np.log2(np.abs(tops) / side / FINEST_STEP).clip(0, len(self._octaves) - 1).astype(int)
        )
        along = (np.arange(side, dtype=np.float32) + 0.5) / side - 0.5
        grid = along + 1j * along[:, None]
        for number in set(numbers.tolist()):
            chosen = numbers == number
            centre, top = (each[chosen, None, None] / 2**number for each in (centres, tops))
            crops[chosen] = _sampled(self._octaves[number], centre - (0.5 + 0.5j) + top * grid)
        return crops


def _in_bands(
    change: Callable[[np.ndarray], np.ndarray], pixels: np.ndarray, shrink: int
) -> np.ndarray:
    height, width, channels = pixels.shape
    changed = np.empty((-(-height // shrink), -(-width // shrink), channels), np.uint8)
    rows = shrink * math.ceil(BAND_PIXELS / shrink / width)

    def fill(top: int) -> None:
        changed[top // shrink :][: rows // shrink] = change(pixels[top : top + rows])

    list(in_parallel(fill, range(0, height, rows)))
    return changed


def _levels(pixels: np.ndarray) -> np.ndarray:
    return to_8_bits(pixels) if pixels.dtype.kind == "f" else shallow(pixels)


def _halved(levels: np.ndarray) -> np.ndarray:
    return np.atleast_3d(np.asarray(to_picture(levels).reduce(2)))


def _cut(levels: np.ndarray, left: int, top: int, right: int, bottom: int) -> np.ndarray:
    height, width = levels.shape[:2]
    if left >= 0 and top >= 0 and right <= width and bottom <= height:
        return levels[top:bottom, left:right]
    rows, columns = (
        np.arange(top, bottom).clip(0, height - 1),
        np.arange(left, right).clip(0, width - 1),
    )
    return levels[rows, columns[0] : columns[-1] + 1].take(columns - columns[0], axis=1)


def _sampled(levels: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Bilinear samples, where whole numbers are pixels' centres."""
    height, width, channels = levels.shape
    x, y = places.real.ravel().clip(0, width - 1), places.imag.ravel().clip(0, height - 1)
    left, top = np.minimum(np.floor(x), width - 2), np.minimum(np.floor(y), height - 2)
    first = top.astype(np.intp) * width + left.astype(np.intp)
    flat = levels.reshape(-1, channels)
    # With channels first, NumPy's inner loops are long.
    corners = np.empty((2, 2, channels, len(first)), np.float32)
    for row, column in np.ndindex(2, 2):
        corners[row, column] = flat[row * width + column :].take(first, axis=0).T
    for share in (y - top, x - left):
        near, far = corners
        far -= near
        far *= share
        far += near
        corners = far
    return corners.T.reshape(*places.shape, channels)
