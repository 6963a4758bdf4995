"""Says what restored each face, and whether the result is more than a guess."""

from collections.abc import Sequence

from keras_gln.faces.face import Face
from keras_gln.faces.heads import Head
from keras_gln.media.source import Source
from keras_gln.pipeline.crop import Crop
from keras_gln.pipeline.models import Models
from keras_gln.pipeline.scene import Scene

# From fewer pixels than this, a recogniser mostly takes the result for someone else.
USEFUL_RESOLUTION, USEFUL_IN_HARSH_JPEG = 24, 40


def describe_faces(scene: Scene, crops: Sequence[Crop], models: Models) -> list[Face]:
    """One for each head. A face that was left alone is as true as it was."""
    names = {crop.head: crop.model.name for crop in crops}
    if whole := models.for_whole(scene):
        names = dict.fromkeys(scene.heads, whole.name)
    return [
        head.as_face(names.get(head), head not in names or has_enough_detail(head, scene.source))
        for head in scene.heads
    ]


def has_enough_detail(head: Head, source: Source) -> bool:
    """JPEG's blocks do little harm to a head that covers more pixels than it has."""
    is_blocked = source.is_harsh_jpeg and head.side < USEFUL_IN_HARSH_JPEG
    return bool(head.resolution >= USEFUL_RESOLUTION and not is_blocked)
