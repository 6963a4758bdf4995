"""Where a head is in a photo."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from keras_gln.faces.face import Face
from keras_gln.faces.grid import PIXELS, Grid

# How the training frame lies around the detector's box, on validation faces.
HEAD_TO_FACE = 1.5
RISE = 0.02  # of the head's side

Window = tuple[slice, slice]


@dataclass(frozen=True)
class Head:
    """The square that frames a head as the models were trained to see it.

    Attributes:
        angle: Degrees that it is turned anticlockwise.
        grid: The pixels that it really has, once that is measured.
        weight: Below 1 while it fades in or out of a clip.
        face: What it was framed around, if anything.
    """

    x: float
    y: float
    side: float
    angle: float = 0.0
    grid: Grid = PIXELS
    weight: float = 1.0
    face: Face | None = field(default=None, compare=False)

    @classmethod
    def around(cls, face: Face) -> "Head":
        left, top, width, height = face.box.tolist()
        side, angle = HEAD_TO_FACE * math.sqrt(width * height), face.angle
        x = left + width / 2 - RISE * side * math.sin(math.radians(angle))
        y = top + height / 2 - RISE * side * math.cos(math.radians(angle))
        # Rounded, so that it undoes `face_in_head` exactly.
        return cls(round(x, 9), round(y, 9), round(side, 9), angle, face=face)

    @property
    def resolution(self) -> float:
        return self.side / self.grid.period

    def as_face(self, model: str | None = None, trusted: bool | None = None) -> Face:
        face = self.face or face_in_head(self.x, self.y, self.side)
        return Face(face.box, face.landmarks, face.score, self.resolution, model, trusted)

    def overlaps(self, other: "Head") -> bool:
        """Whether the two are of one face."""
        apart = math.hypot(self.x - other.x, self.y - other.y)
        return apart < 0.4 * min(self.side, other.side) and 0.5 < self.side / other.side < 2

    def window(self, side: int, shape: Sequence[int]) -> Window:
        """The rows and columns of a square around the head, moved and cut to fit the picture."""

        def along(centre: float, length: int) -> slice:
            start = max(0, min(round(centre - side / 2), length - side))
            return slice(start, min(start + side, length))

        return along(self.y, shape[0]), along(self.x, shape[1])


def face_in_head(x: float, y: float, side: float) -> Face:
    """The face of an upright head with this centre and side."""
    width = side / HEAD_TO_FACE
    return Face(np.array([x - width / 2, y + RISE * side - width / 2, width, width]))
