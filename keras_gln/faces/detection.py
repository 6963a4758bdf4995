"""Finds faces, down to about ten pixels across."""

import numpy as np

from keras_gln.faces import candidates, cascade
from keras_gln.faces.face import Face
from keras_gln.faces.proposals import propose
from keras_gln.faces.pyramid import Pyramid
from keras_gln.threads import in_parallel

SMALLEST_FACE = 11.0
PROPOSAL_THRESHOLD = 0.6
# A tiny face is blurry to the networks, and scores low. So thresholds rise between these sides.
THRESHOLD_SIDES = (14, 30)
THRESHOLDS = {"rnet": (0.1, 0.6), "onet": (0.4, 0.8)}
LEAST_CONTRAST = 2.5  # levels; the networks see faces in the noise of a black patch
CROP_PIXELS_AT_ONCE = 2**15


def find_faces(pixels: np.ndarray, smallest: float = SMALLEST_FACE) -> list[Face]:
    """Each face once, the surest first.

    Args:
        pixels: Grey or RGB, with channels last: floats in [0, 1], or unsigned levels.
        smallest: About the side of the smallest face to look for.
    """
    pyramid = Pyramid(pixels)
    found = _refined("rnet", pyramid, propose(pyramid, smallest, PROPOSAL_THRESHOLD))
    found = _refined("onet", pyramid, candidates.distinct(found, 0.25, 1.4))
    found = candidates.distinct(found, 0.5)
    crops = pyramid.squares(found["centre"], found["across"] * found["width"], 8)
    return list(map(_face, found[crops.std(axis=(1, 2)).max(axis=1) >= LEAST_CONTRAST]))


def _refined(name: str, pyramid: Pyramid, found: np.ndarray) -> np.ndarray:
    side = cascade.CROP_SIDES[name]

    def judge(batch: np.ndarray) -> np.ndarray:
        centres, tops = batch["centre"], batch["across"] * candidates.sides(batch)
        outputs = cascade.judge(name, pyramid.squares(centres, tops, side))
        batch = candidates.judged(centres, tops, outputs)
        thresholds = np.interp(abs(tops), THRESHOLD_SIDES, THRESHOLDS[name])
        return batch[(batch["score"] >= thresholds) & (batch["width"] > 0) & (batch["height"] > 0)]

    size = CROP_PIXELS_AT_ONCE // side**2
    batches = (found[start : start + size] for start in range(0, len(found), size))
    return candidates.joined(in_parallel(judge, batches))


def _face(found: np.void) -> Face:
    centre, size = found["centre"], np.array([found["width"], found["height"]], float)
    box = np.append((centre.real, centre.imag) - size / 2, size)
    landmarks = np.column_stack([found["landmarks"].real, found["landmarks"].imag])
    return Face(box, landmarks.astype(float), float(found["score"]))
