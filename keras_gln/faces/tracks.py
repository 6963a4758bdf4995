"""One person's way through a clip."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from keras_gln.faces.face import Face
from keras_gln.faces.grid import Grid

GLIMPSE = 8  # pixels a side of a face's luma, which are enough to show that something covers it

# An hour of one face is 90,000 of these, so they are packed. What is not known is NaN.
RECORD = np.dtype(
    [
        ("frame", np.int32),
        ("time", np.float64),
        ("box", np.float64, 4),
        ("landmarks", np.float32, (5, 2)),  # in widths and heights of the box, from its corner
        ("score", np.float32),  # the detector's, when it last saw the face
        ("likeness", np.float32),  # to the face as it was then, up to 1
        ("detail", np.float32),
        ("glimpse", np.uint8, (GLIMPSE, GLIMPSE)),
        ("quantiser", np.float32),
        ("grid", np.int32),  # which of the track's grids
    ]
)


class Sighting(NamedTuple):
    frame: int  # counted from 0
    time: float  # in seconds from the first frame
    box: tuple[float, ...]  # left, top, width and height, in the pixels of the upright input


@dataclass(frozen=True, eq=False)
class Track:
    """One person, from when their face is first seen until it is lost or the shot ends.

    Attributes:
        id: From 1, in the order in which people appear.
        best: The number of the frame that shows most of the face.
        trusted: False if even that frame has too little for the result to be more than a guess.
    """

    id: int
    best: int
    trusted: bool
    records: np.ndarray = field(repr=False)
    grids: Sequence[Grid] = field(repr=False)

    @cached_property
    def frames(self) -> list[Sighting]:
        """Each frame that shows the face."""
        return [_sighting(record) for record in self.records]

    @property
    def best_sighting(self) -> Sighting:
        return _sighting(self.records[np.searchsorted(self.records["frame"], self.best)])

    def as_json(self) -> dict[str, Any]:
        """As reports list it."""
        frames = [
            {"frame": frame, "time": round(time, 3), "box": [round(edge, 2) for edge in box]}
            for frame, time, box in map(_sighting, self.records)
        ]
        return {"id": self.id, "best": self.best, "trusted": self.trusted, "frames": frames}


def recorded_face(record: np.void) -> Face:
    box, points, score = record["box"], record["landmarks"], float(record["score"])
    landmarks = None if np.isnan(points).any() else box[:2] + box[2:] * points
    return Face(box.copy(), landmarks, None if np.isnan(score) else score)


def _sighting(record: np.void) -> Sighting:
    return Sighting(int(record["frame"]), float(record["time"]), tuple(record["box"].tolist()))
