"""One input as floats, with what it takes to hand the result back in the form that it came in."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from keras_gln.errors import InputError
from keras_gln.pipeline.files import read_picture
from keras_gln.pipeline.pictures import split_alpha, to_levels, to_picture
from keras_gln.pipeline.pixels import from_levels, quantise, resize_channels

Picture = str | os.PathLike[str] | Image.Image | np.ndarray

MAX_SIDE = 512


@dataclass(frozen=True)
class Head:
    colour: np.ndarray
    alpha: np.ndarray
    source: Image.Image | np.ndarray
    dtype: np.dtype

    @classmethod
    def of(cls, picture: Picture) -> "Head":
        if isinstance(picture, np.ndarray):
            return cls._of_array(picture, picture)
        if isinstance(picture, Image.Image):
            _check_size(*picture.size)
            return cls._of_array(to_levels(picture), picture)
        if not isinstance(picture, str | os.PathLike):
            raise InputError(
                f"expected a path, a PIL image or an array, not {type(picture).__name__}"
            )
        return read_picture(Path(picture), cls.of)

    @classmethod
    def _of_array(cls, array: np.ndarray, source: Image.Image | np.ndarray) -> "Head":
        if array.ndim not in (2, 3) or array.size == 0 or np.atleast_3d(array).shape[-1] > 4:
            raise InputError(
                f"expected (height, width) or (height, width, 1 to 4), not {array.shape}"
            )
        _check_size(array.shape[1], array.shape[0])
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
        return cls(colour, alpha, source, array.dtype)

    @property
    def side(self) -> int:
        return max(self.colour.shape[:2])

    def enlarged(self, colour: np.ndarray) -> Image.Image | np.ndarray:
        """The upscaled `colour`, with this head's transparency, type and colour profile."""
        pixels = np.dstack([colour, resize_channels(self.alpha, *colour.shape[:2])])
        values = (
            pixels.clip(0, 1)
            if self.dtype.kind == "f"
            else quantise(pixels, np.iinfo(self.dtype).max)
        )
        values = values.astype(self.dtype)
        if isinstance(self.source, np.ndarray):
            return values.reshape(values.shape[: self.source.ndim])
        picture = to_picture(values)
        # A CMYK profile does not describe the RGB pixels that come out.
        if self.source.info.get("icc_profile") and self.source.mode != "CMYK":
            picture.info["icc_profile"] = self.source.info["icc_profile"]
        return picture


def _check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise InputError(
            f"{width}x{height} is too large for one head; the limit is {MAX_SIDE} pixels a side"
        )
