"""Where a head is in a photo."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

Box = Sequence[float]  # of a face from forehead to chin: left, top, width and height, in pixels

# How the training frame lies around the detector's box, on validation faces.
HEAD_TO_FACE = 1.5
RISE = 0.02  # of the head's side


@dataclass(frozen=True)
class Head:
    """The square that frames a head as the models were trained to see it."""

    x: float
    y: float
    side: float
    weight: float = 1.0  # below 1 while it fades in or out of a clip

    @classmethod
    def around(cls, box: Box) -> "Head":
        left, top, width, height = map(float, box)
        side = HEAD_TO_FACE * math.sqrt(width * height)
        return cls(left + width / 2, top + height / 2 - RISE * side, side)

    def overlaps(self, other: "Head") -> bool:
        """Whether the two are of one face."""
        apart = math.hypot(self.x - other.x, self.y - other.y)
        return apart < 0.4 * min(self.side, other.side) and 0.5 < self.side / other.side < 2

    def window(self, side: int, shape: Sequence[int]) -> tuple[slice, slice]:
        """The rows and columns of a square around the head, moved and cut to fit the picture."""

        def along(centre: float, length: int) -> slice:
            start = max(0, min(round(centre - side / 2), length - side))
            return slice(start, min(start + side, length))

        return along(self.y, shape[0]), along(self.x, shape[1])
