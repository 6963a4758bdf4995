"""One face in a picture, as users give and get it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from keras_gln.errors import InputError

Box = Sequence[float]  # of a face from forehead to chin: left, top, width and height, in pixels


@dataclass(frozen=True, eq=False)
class Face:
    """Positions are in the pixels of the upright input.

    Attributes:
        box: Left, top, width and height, from forehead to chin.
        landmarks: (x, y) of the eyes, the nose and the mouth's corners. Of each pair, the first is
            on the left when the face is upright. None for a face that was given and not found.
        score: How sure the detector is, from 0 to 1.
        resolution: How many pixels across the head really has, which for a soft or once enlarged
            one is fewer than it covers. None until it is measured.
        model: In a result, the model that restored it. None if it was left alone.
        trusted: In a result, False if it was restored from too little to be more than a guess.
    """

    box: np.ndarray
    landmarks: np.ndarray | None = None
    score: float | None = None
    resolution: float | None = None
    model: str | None = None
    trusted: bool | None = None

    @property
    def angle(self) -> float:
        """Degrees that it is turned anticlockwise from upright, from -180 to 180."""
        if self.landmarks is None:
            return 0.0
        left_eye, right_eye, _, left_corner, right_corner = self.landmarks
        across = right_eye - left_eye + right_corner - left_corner
        down = left_corner - left_eye + right_corner - right_eye
        return float(np.degrees(np.arctan2(down[0] - across[1], down[1] + across[0])))

    def as_json(self) -> dict[str, Any]:
        """As reports list it."""
        points = None if self.landmarks is None else self.landmarks.tolist()
        return {
            "box": [round(value, 2) for value in self.box.tolist()],
            "landmarks": points and [[round(x, 2), round(y, 2)] for x, y in points],
            "score": self.score and round(float(self.score), 4),
            "resolution": self.resolution and round(float(self.resolution), 1),
            "model": self.model,
            "trusted": self.trusted,
        }

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Face":
        """Where a report says that a face is. What an earlier run made of it is passed over."""
        box = np.array(fields["box"], float).reshape(4)
        points, score = fields.get("landmarks"), fields.get("score")
        landmarks = None if points is None else np.asarray_chkfinite(points, float).reshape(5, 2)
        return cls(box, landmarks, None if score is None else float(np.asarray_chkfinite(score)))


def checked_face(given: Box | Face) -> Face:
    """A user's box or face, with arrays in place of any lists."""
    face = given if isinstance(given, Face) else Face(given)  # type: ignore[arg-type]
    box = _finite_array(face.box, (4,))
    if box is None or box[2:].min() <= 0:
        raise InputError(
            f"a box is (left, top, width, height), with a positive size, not {face.box}"
        )
    if box[2:].min() < 1 or box.max() <= 1:
        raise InputError(
            f"the box {box.tolist()} is smaller than a pixel; give pixels, not fractions"
        )
    landmarks = _finite_array(face.landmarks, (5, 2))
    if landmarks is None and face.landmarks is not None:
        raise InputError("landmarks are five (x, y): the eyes, the nose and the mouth's corners")
    return replace(face, box=box, landmarks=landmarks)


def _finite_array(values: Any, shape: tuple[int, ...]) -> np.ndarray | None:
    try:
        array = np.asarray_chkfinite(values, float)
    except (TypeError, ValueError):
        return None
    return array if array.shape == shape else None
