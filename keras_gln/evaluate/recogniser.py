"""dlib's pretrained face recogniser, which has no part in training. It needs no TensorFlow."""

from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from importlib.metadata import distribution
from multiprocessing import get_context
from typing import Any

import numpy as np

from keras_gln.extras import import_extra
from keras_gln.media.pictures import to_picture
from keras_gln.media.pixels import BICUBIC
from keras_gln.spec import FACE_SIZE

FACE_BOX = (24, 30, 104, 110)  # in the 128-pixel frame


class Recogniser(ProcessPoolExecutor):
    """dlib uses one core and holds the interpreter's lock, so it runs in processes."""

    def __init__(self) -> None:
        import_extra("dlib", "recognition")
        super().__init__(mp_context=get_context("spawn"))

    def embed(self, faces: Sequence[np.ndarray]) -> list[np.ndarray]:
        return list(self.map(_embed, faces, chunksize=4))


def _embed(face: np.ndarray) -> np.ndarray:
    box, landmarks, network = _models()
    rgb = np.array(to_picture(face).convert("RGB").resize((FACE_SIZE, FACE_SIZE), BICUBIC))
    return np.array(network.compute_face_descriptor(rgb, landmarks(rgb, box)), np.float32)


@cache
def _models() -> tuple[Any, Any, Any]:
    dlib = import_extra("dlib", "recognition")
    # The package itself cannot be imported without pkg_resources.
    folder = distribution("face-recognition-models").locate_file("face_recognition_models/models")
    return (
        dlib.rectangle(*FACE_BOX),
        dlib.shape_predictor(f"{folder}/shape_predictor_5_face_landmarks.dat"),
        dlib.face_recognition_model_v1(f"{folder}/dlib_face_recognition_resnet_model_v1.dat"),
    )
