"""An enlargement, painted piece by piece, and given back in the form that its source came in."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from keras_gln.faces.face import Face
from keras_gln.faces.heads import Head, Window
from keras_gln.media.pictures import split_alpha
from keras_gln.media.pixels import blend, quantise, resize
from keras_gln.media.source import Source
from keras_gln.media.writing import described_picture

# From fewer pixels than this, a recogniser mostly takes the result for someone else.
USEFUL_RESOLUTION, USEFUL_IN_HARSH_JPEG = 24, 40
CACHED_VALUES = 2**16  # so many floats stay in the CPU's cache through the steps of rounding


@dataclass(frozen=True)
class Redrawn:
    """A head, and the model that drew it. That is None if the head was left alone."""

    head: Head
    model: str | None
    is_doubtful: bool  # it was drawn from too little to be trusted

    @property
    def face(self) -> Face:
        return self.head.as_face()


class Result:
    """It starts blank, but for its alpha.

    Attributes:
        values: (height, width, channels) in the source's own type, with any alpha last.
        colour: The part of `values` that is not alpha.
        faces: What became of each head.
        is_one_head: The whole source was taken as one cropped head.
    """

    def __init__(self, source: Source, scale: int, is_one_head: bool = False) -> None:
        self.source, self.scale, self.is_one_head = source, scale, is_one_head
        self.faces: list[Redrawn] = []
        height, width, colours = source.colour.shape
        shape = scale * height, scale * width, colours + source.alpha.shape[-1]
        self.values = np.empty(shape, source.dtype)
        self.colour, alpha = split_alpha(self.values)
        if alpha.size:
            self._paint_alpha(alpha[..., 0])

    @property
    def heads(self) -> list[Head]:
        return [each.head for each in self.faces]

    def note(self, head: Head, model: str | None) -> None:
        """JPEG's blocks do little harm to a head that covers more pixels than it has."""
        is_blocked = self.source.is_harsh_jpeg and head.side < USEFUL_IN_HARSH_JPEG
        is_poor = is_blocked or head.resolution < USEFUL_RESOLUTION
        self.faces.append(Redrawn(head, model, model is not None and is_poor))

    def stored(self, pixels: np.ndarray) -> np.ndarray:
        """Floats, as the nearest values of this result's type."""
        dtype = self.values.dtype
        if dtype.kind == "f":
            return pixels.clip(0, 1).astype(dtype, copy=False)
        levels, peak = np.empty(pixels.shape, dtype), np.iinfo(dtype).max
        rows = max(1, CACHED_VALUES // pixels[0].size)
        for top in range(0, len(pixels), rows):
            levels[top : top + rows] = quantise(pixels[top : top + rows], peak)
        return levels

    def place(self, window: Window) -> np.ndarray:
        """The part of `colour` that shows these rows and columns of the source."""
        rows, columns = (slice(self.scale * span.start, self.scale * span.stop) for span in window)
        return self.colour[rows, columns]

    def paint(
        self, place: np.ndarray, pixels: np.ndarray, weight: np.ndarray | None = None
    ) -> None:
        """Put floats into a part of `colour`, over what is there by `weight`."""
        over = self.stored(pixels)
        place[...] = over if weight is None else blend(place, over, weight)

    def picture(self) -> Image.Image | np.ndarray:
        if self.source.array_axes:
            return self.values.reshape(self.values.shape[: self.source.array_axes])
        return described_picture(self.values, self.source.info)

    def _paint_alpha(self, alpha: np.ndarray, rows: int = 256) -> None:
        """In bands, since all of it as floats would be as large as the result."""
        given = self.source.alpha[..., 0]
        for top in range(0, len(given), rows):
            above = min(top, 2)  # bicubic's reach
            band = given[top - above : top + rows + 2]
            band = resize(band, self.scale * len(band), alpha.shape[1])
            band = band[self.scale * above : self.scale * (above + rows)]
            alpha[self.scale * top : self.scale * (top + rows)] = self.stored(band)
