"""What the pipeline needs of a face detector, and those that come with it."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from keras_gln.faces.face import Face
from keras_gln.faces.heads import face_in_head


class Detector(Protocol):
    """From a (height, width, 3) array of uint8 RGB to the faces in it. Threads may share it."""

    def __call__(self, pixels: np.ndarray, /) -> Sequence[Face]: ...


def mtcnn(pixels: np.ndarray) -> list[Face]:
    from keras_gln.faces.mtcnn.detection import find_faces  # cropped heads start sooner without it

    return find_faces(pixels)


def whole_frame(pixels: np.ndarray) -> list[Face]:
    """For a picture that is one cropped head."""
    height, width = pixels.shape[:2]
    return [face_in_head(width / 2, height / 2, max(height, width))]


def no_faces(pixels: np.ndarray) -> list[Face]:
    return []
