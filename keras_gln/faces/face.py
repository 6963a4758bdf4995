"""One face in a picture."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Face:
    """Positions are in the picture's pixels.

    Attributes:
        box: Left, top, width and height, from forehead to chin.
        landmarks: (x, y) of the eyes, the nose and the mouth's corners. Of each pair, the first is
            on the left when the face is upright. None for a face that was given and not found.
        score: How sure the detector is, from 0 to 1.
        resolution: How many pixels across the head really has, which for a soft or once enlarged
            one is fewer than it covers. None until it is measured.
    """

    box: np.ndarray
    landmarks: np.ndarray | None = None
    score: float | None = None
    resolution: float | None = None

    @property
    def angle(self) -> float:
        """Degrees that it is turned anticlockwise from upright, from -180 to 180."""
        if self.landmarks is None:
            return 0.0
        left_eye, right_eye, _, left_corner, right_corner = self.landmarks
        across = right_eye - left_eye + right_corner - left_corner
        down = left_corner - left_eye + right_corner - right_eye
        return float(np.degrees(np.arctan2(down[0] - across[1], down[1] + across[0])))
