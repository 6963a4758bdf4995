"""Times face detection beside the `mtcnn` package's own call, which has the same weights."""

from functools import partial
from pathlib import Path

import numpy as np
from mtcnn import MTCNN

from keras_gln.evaluate.speed import time_in_turn
from keras_gln.faces.detection import find_faces
from keras_gln.media.files import read_picture
from keras_gln.media.pixels import from_levels


def compare_detectors(path: Path, seconds: float) -> dict[str, str]:
    rgb = read_picture(path, lambda picture: np.asarray(picture.convert("RGB")))
    detectors = {
        "stock": partial(MTCNN().detect_faces, rgb),
        "ours": partial(find_faces, from_levels(rgb)),
    }
    found: dict[str, int] = {}

    def count(name: str) -> None:
        found[name] = len(detectors[name]())

    taken = time_in_turn({name: partial(count, name) for name in detectors}, seconds)
    return {
        "picture": path.name,
        "faces, stock": str(found["stock"]),
        "faces, ours": str(found["ours"]),
        "seconds, stock": f"{taken['stock']:.3f}",
        "seconds, ours": f"{taken['ours']:.3f}",
        "share": f"{taken['ours'] / taken['stock']:.0%}",
    }
