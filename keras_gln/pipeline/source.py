"""One input as floats, and its result in the form that the input came in."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from keras_gln.errors import InputError
from keras_gln.pipeline.files import read_picture
from keras_gln.pipeline.heads import Head
from keras_gln.pipeline.pictures import lasting_info, split_alpha, to_levels, to_picture
from keras_gln.pipeline.pixels import from_levels, quantise, resize

Picture = str | os.PathLike[str] | Image.Image | np.ndarray
CheckSize = Callable[[int, int], None]  # raises if a width and height are too large


@dataclass(frozen=True)
class Source:
    colour: np.ndarray
    alpha: np.ndarray
    dtype: np.dtype
    array_axes: int | None  # None if it came as a file or a PIL image
    info: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, picture: Picture, check_size: CheckSize, keep_metadata: bool = False) -> "Source":
        if isinstance(picture, np.ndarray):
            return cls._of_array(picture, check_size)
        if isinstance(picture, Image.Image):
            check_size(*picture.size)
            source = cls._of_array(to_levels(picture), check_size)
            return replace(source, array_axes=None, info=lasting_info(picture, keep_metadata))
        if not isinstance(picture, str | os.PathLike):
            raise InputError(
                f"expected a path, a PIL image or an array, not {type(picture).__name__}"
            )
        return read_picture(Path(picture), lambda file: cls.of(file, check_size, keep_metadata))

    @classmethod
    def _of_array(cls, array: np.ndarray, check_size: CheckSize) -> "Source":
        if array.ndim not in (2, 3) or array.size == 0 or np.atleast_3d(array).shape[-1] > 4:
            raise InputError(
                f"expected (height, width) or (height, width, 1 to 4), not {array.shape}"
            )
        check_size(array.shape[1], array.shape[0])
        if array.dtype in (np.uint8, np.uint16):
            pixels = from_levels(array)
        # Resampled floats overshoot a little; values far outside are on another scale.
        elif array.dtype.kind == "f" and np.all(np.abs(array - 0.5) <= 0.75):
            pixels = array.astype(np.float32)
        else:
            raise InputError(
                "expected uint8, uint16 or floats in [0, 1], "
                f"not {array.dtype} from {array.min()} to {array.max()}"
            )
        colour, alpha = split_alpha(np.atleast_3d(pixels))
        return cls(_without_hidden_colours(colour, alpha), alpha, array.dtype, array.ndim)

    @property
    def side(self) -> int:
        return max(self.colour.shape[:2])


class Result:
    """A source's enlargement, painted piece by piece in the source's own type.

    Attributes:
        values: (height, width, channels), with alpha last if the source has it.
        heads: Where the source's heads are.
        is_one_head: The whole source was taken as one cropped head.
    """

    def __init__(
        self, source: Source, scale: int, heads: Sequence[Head] = (), is_one_head: bool = False
    ) -> None:
        self.source, self.scale, self.heads, self.is_one_head = source, scale, heads, is_one_head
        height, width, colours = source.colour.shape
        shape = scale * height, scale * width, colours + source.alpha.shape[-1]
        self.values = np.empty(shape, source.dtype)
        self._colour, alpha = split_alpha(self.values)
        if alpha.size:
            self._paint_alpha(alpha[..., 0])

    def paint(
        self, colour: np.ndarray, top: int = 0, left: int = 0, weight: np.ndarray | None = None
    ) -> None:
        """Put enlarged floats at this place in the source, over what is there by `weight`."""
        place = self._colour[self.scale * top :, self.scale * left :]
        place = place[: len(colour), : colour.shape[1]]
        if weight is not None:
            under = place if place.dtype.kind == "f" else from_levels(place)
            colour = under + weight * (colour - under)
        place[...] = self._stored(colour)

    def picture(self) -> Image.Image | np.ndarray:
        if self.source.array_axes:
            return self.values.reshape(self.values.shape[: self.source.array_axes])
        picture = to_picture(self.values)
        picture.info.update(self.source.info.items())
        return picture

    def _paint_alpha(self, alpha: np.ndarray, rows: int = 256) -> None:
        """In bands, since all of it as floats would be as large as the result."""
        given = self.source.alpha[..., 0]
        for top in range(0, len(given), rows):
            above = min(top, 2)  # bicubic's reach
            band = given[top - above : top + rows + 2]
            band = resize(band, self.scale * len(band), alpha.shape[1])
            band = band[self.scale * above : self.scale * (above + rows)]
            alpha[self.scale * top : self.scale * (top + rows)] = self._stored(band)

    def _stored(self, pixels: np.ndarray) -> np.ndarray:
        dtype = self.values.dtype
        return pixels.clip(0, 1) if dtype.kind == "f" else quantise(pixels, np.iinfo(dtype).max)


def _without_hidden_colours(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Give transparent pixels the nearest visible colour. Their own would show as a fringe."""
    if alpha.all() or not alpha.any():
        return colour
    from scipy.ndimage import distance_transform_edt

    nearest = distance_transform_edt(
        alpha[..., 0] == 0, return_distances=False, return_indices=True
    )
    return colour[tuple(nearest)]
