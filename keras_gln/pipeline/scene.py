"""What the pipeline knows of a picture, and what it makes of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from keras_gln.faces.face import Face
from keras_gln.faces.heads import Head
from keras_gln.media.metadata import enlarged_info
from keras_gln.media.source import Source
from keras_gln.media.writing import described_picture

Progress = Callable[[float], object]  # takes the share of some work that is done


def no_progress(share: float) -> None:
    """Nobody is watching."""


def part_of(on_progress: Progress, start: float, end: float) -> Progress:
    """The progress of one step, which takes the whole from `start` to `end`."""
    return lambda share: on_progress(start + (end - start) * share)


@dataclass(frozen=True)
class Scene:
    """A picture, the heads in it, and what measuring all of it has shown.

    Attributes:
        reduction: If all of it needs restoring, the factor to reduce it by first, which may be 1.
        sharp_parts: Where such a picture has finer detail all the same, as in a caption.
        is_sharp: Nothing in it needs restoring at its own size, short of a coarse head.
    """

    source: Source
    heads: Sequence[Head]
    reduction: float | None = None
    sharp_parts: np.ndarray | None = None
    is_sharp: bool = False

    @property
    def is_one_head(self) -> bool:
        """Whether the picture is a cropped head, which is to say that its one head frames it."""
        if len(self.heads) != 1:
            return False
        (head,), (height, width) = self.heads, self.source.colour.shape[:2]
        return (head.x, head.y, head.side) == (width / 2, height / 2, max(height, width))

    def unreduced(self) -> "Scene":
        """As if the picture had not been measured as a whole."""
        return Scene(self.source, self.heads)


@dataclass(frozen=True)
class Restoration:
    """
    Attributes:
        values: (height, width, channels) in the source's own type, with any alpha last.
        faces: What became of each of the scene's heads.
    """

    scene: Scene
    scale: int
    values: np.ndarray
    faces: list[Face]

    @property
    def info(self) -> dict[str, Any]:
        """The profile, DPI and metadata to save it with."""
        return enlarged_info(self.scene.source.info, self.scale)

    def image(self) -> Image.Image | np.ndarray:
        """In the form that its source came in."""
        if axes := self.scene.source.array_axes:
            return self.values.reshape(self.values.shape[:axes])
        return described_picture(self.values, self.info)
