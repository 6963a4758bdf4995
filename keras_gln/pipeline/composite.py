"""Composite: puts a network's output in its place in the result, with feathered edges."""

from collections.abc import Sequence

import numpy as np
from PIL.Image import Resampling

from keras_gln.faces.heads import Window
from keras_gln.media.pictures import split_alpha
from keras_gln.media.pixels import BICUBIC, blend, fade, quantise, resize, resize_channels
from keras_gln.media.source import Source
from keras_gln.pipeline.crop import Crop

# As floats, a result would be four times its size. So it is made in bands.
BAND_PIXELS, BAND_ROWS = 2**20, 256
CACHED_VALUES = 2**16  # so many floats stay in the CPU's cache through the steps of rounding


class Canvas:
    """A result in the making. It starts blank, but for its alpha.

    Attributes:
        values: (height, width, channels) in the source's own type, with any alpha last.
        colour: The part of `values` that is not alpha.
        resampler: What fits a network's output to it. At scale 1, bicubic would soften it.
    """

    def __init__(self, source: Source, scale: int) -> None:
        self.scale, self.resampler = scale, Resampling.LANCZOS if scale == 1 else BICUBIC
        height, width, colours = source.colour.shape
        shape = scale * height, scale * width, colours + source.alpha.shape[-1]
        self.values = np.empty(shape, source.dtype)
        self.colour, alpha = split_alpha(self.values)
        if alpha.size:
            self._enlarge_alpha(source.alpha[..., 0], alpha[..., 0])

    def quantised(self, pixels: np.ndarray) -> np.ndarray:
        """Floats, as the nearest values of this canvas's type."""
        dtype = self.values.dtype
        if dtype.kind == "f":
            return pixels.clip(0, 1).astype(dtype, copy=False)
        levels, peak = np.empty(pixels.shape, dtype), np.iinfo(dtype).max
        rows = max(1, CACHED_VALUES // pixels[0].size)
        for top in range(0, len(pixels), rows):
            levels[top : top + rows] = quantise(pixels[top : top + rows], peak)
        return levels

    def showing(self, window: Window) -> np.ndarray:
        """The part of `colour` that shows these rows and columns of the source."""
        rows, columns = (slice(self.scale * span.start, self.scale * span.stop) for span in window)
        return self.colour[rows, columns]

    def _enlarge_alpha(self, given: np.ndarray, alpha: np.ndarray) -> None:
        for top in range(0, len(given), BAND_ROWS):
            above = min(top, 2)  # bicubic's reach
            band = given[top - above : top + BAND_ROWS + 2]
            band = resize(band, self.scale * len(band), alpha.shape[1])
            band = band[self.scale * above : self.scale * (above + BAND_ROWS)]
            alpha[self.scale * top : self.scale * (top + BAND_ROWS)] = self.quantised(band)


def composite(canvas: Canvas, crop: Crop, enhanced: np.ndarray) -> None:
    enhanced = np.rot90(enhanced, crop.turns) if crop.turns else enhanced
    box = [crop.model.engine.spec.scale * edge for edge in crop.box]
    place = canvas.showing(crop.window)
    height, width = place.shape[:2]
    step = max(1, BAND_PIXELS // width)
    for top in range(0, height, step):
        rows = slice(top, min(top + step, height))
        band = canvas.quantised(_resized_rows(enhanced, box, rows, height, width, canvas.resampler))
        if not crop.hides_background:
            band = blend(place[rows], band, _mask(crop, canvas.scale, rows, height, width))
        place[rows] = band


def _mask(crop: Crop, scale: int, rows: slice, height: int, width: int) -> np.ndarray:
    """How much of the crop shows in these rows of its place."""
    down, across = (
        fade(length, scale * at_start, scale * at_end)
        for length, (at_start, at_end) in zip((height, width), crop.feather, strict=True)
    )
    mask = crop.head.weight * np.outer(down[rows], across)[..., None]
    if crop.sharp is not None:
        whole = 0, 0, crop.sharp.shape[1], crop.sharp.shape[0]
        mask *= 1 - _resized_rows(crop.sharp, whole, rows, height, width).clip(0, 1)
    return mask


def _resized_rows(
    pixels: np.ndarray,
    box: Sequence[float],
    rows: slice,
    height: int,
    width: int,
    resampler: Resampling = BICUBIC,
) -> np.ndarray:
    """Some rows of what resizing the `box` of `pixels` to `height` and `width` would give."""
    left, top, right, bottom = box
    if (left, top, right, bottom) == (0, 0, width, height):
        return pixels[rows, :width]
    start, stop = (top + (bottom - top) * row / height for row in (rows.start, rows.stop))
    reach = 3 * max(1, (bottom - top) / height) + 1  # Lanczos's
    first = max(0, int(start - reach))
    near = pixels[first : int(stop + reach) + 1]
    part = left, start - first, right, min(stop - first, len(near))
    return resize_channels(near, rows.stop - rows.start, width, part, resampler)
