"""Says what restored each face, and whether the result is more than a guess."""

from collections.abc import Sequence

import numpy as np

from keras_gln.faces.face import Face
from keras_gln.faces.heads import Head
from keras_gln.pipeline.crop import Crop
from keras_gln.pipeline.models import Models
from keras_gln.pipeline.scene import Scene

# From fewer pixels than these, a recogniser finds the result farther from the ground truth than
# another photo of the person would be. `benchmarks/trust.py` measures that on validation faces.
USEFUL_RESOLUTION = 21
# The side that a head must cover, by its compression. Each last one is extrapolated.
USEFUL_BY_JPEG_STEP = {1: 21, 11.5: 29, 29: 36, 58: 42, 255: 80}  # qualities 100, 90, 75 and 50
USEFUL_BY_QUANTISER = {10: 21, 21.5: 27, 27.5: 31, 33.5: 45, 39.5: 62, 51: 120}


def describe_faces(scene: Scene, crops: Sequence[Crop], models: Models) -> list[Face]:
    """One for each head. A face that was left alone is as true as it was."""
    names = {crop.head: crop.model.name for crop in crops}
    if whole := models.for_whole(scene):
        names = dict.fromkeys(scene.heads, whole.name)
    coding = scene.source.jpeg_step, scene.source.quantiser
    return [
        head.as_face(names.get(head), head not in names or has_enough_detail(head, *coding))
        for head in scene.heads
    ]


def has_enough_detail(head: Head, jpeg_step: float | None, quantiser: float | None) -> bool:
    """A codec's blocks do little harm to a head that covers more pixels than it has."""
    tables = (jpeg_step, USEFUL_BY_JPEG_STEP), (quantiser, USEFUL_BY_QUANTISER)
    sides = [np.interp(x, list(table), list(table.values())) for x, table in tables if x]
    return bool(head.resolution >= USEFUL_RESOLUTION and head.side >= max(sides, default=0))
