"""One input as floats, with what it takes to give a result the same form."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from keras_gln.errors import InputError
from keras_gln.media.files import read_picture
from keras_gln.media.pictures import lasting_info, split_alpha, to_levels
from keras_gln.media.pixels import from_levels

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


def _without_hidden_colours(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Give transparent pixels the nearest visible colour. Their own would show as a fringe."""
    if alpha.all() or not alpha.any():
        return colour
    from scipy.ndimage import distance_transform_edt

    nearest = distance_transform_edt(
        alpha[..., 0] == 0, return_distances=False, return_indices=True
    )
    return colour[tuple(nearest)]
