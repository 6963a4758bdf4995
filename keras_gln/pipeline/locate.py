"""Locate: from a picture to the heads in it."""

from collections.abc import Sequence

import numpy as np

from keras_gln.errors import InputError
from keras_gln.faces.detector import Detector, mtcnn, no_faces, whole_frame
from keras_gln.faces.face import Face, checked_face
from keras_gln.faces.heads import Head
from keras_gln.faces.reduction import reduce
from keras_gln.media.pixels import to_8_bits
from keras_gln.media.source import Source
from keras_gln.pipeline.scene import Scene

SURE_CROP = 36  # a picture of up to this side is about one head, wherever its face is
TIGHT_CROP = 72  # up to this side, it is taken as one head if no face is found
CROP_ASPECT = 1.6
SPECKLED = 2.5  # from this reduction on, dots and grain hide faces from MTCNN, or pass for them


def locate(
    source: Source,
    detector: Detector | None,
    boxes: Sequence[Face] = (),
    reduction: float | None = None,
) -> Scene:
    """The given heads, and then any others that are found, in a picture with this `reduction`."""
    given = [Head.around(_within(source, checked_face(box))) for box in boxes]
    usual = mtcnn if given else mtcnn_or_whole_frame
    can_reduce = detector in (None, mtcnn) and source.side > TIGHT_CROP
    faces: Sequence[Face] = ()
    if can_reduce and reduction and reduction >= SPECKLED:
        faces = _found_once_reduced(source.colour, reduction)
    faces = faces or _detect(source, usual if detector is None else detector)
    heads = [head for head in map(Head.around, faces) if not any(map(head.overlaps, given))]
    return Scene(source, given + heads, reduction)


def mtcnn_or_whole_frame(pixels: np.ndarray) -> list[Face]:
    faces = [] if may_be_one_head(pixels, SURE_CROP) else mtcnn(pixels)
    return faces or (whole_frame(pixels) if may_be_one_head(pixels, TIGHT_CROP) else [])


def may_be_one_head(pixels: np.ndarray, largest: int = TIGHT_CROP) -> bool:
    shorter, longer = sorted(pixels.shape[:2])
    return longer <= min(largest, CROP_ASPECT * shorter)


def _detect(source: Source, detector: Detector) -> Sequence[Face]:
    if detector in (mtcnn, mtcnn_or_whole_frame, no_faces, whole_frame):
        return detector(source.colour)  # ours also take grey and floats, which spares a copy
    levels = to_8_bits(source.colour)
    faces = detector(levels.repeat(3 // levels.shape[-1], axis=-1))
    if faces is None:
        raise InputError("the detector returned None; for no faces, it must return an empty list")
    return [_within(source, checked_face(face)) for face in faces]


def _found_once_reduced(pixels: np.ndarray, factor: float) -> Sequence[Face]:
    low_res = reduce(pixels, factor)
    zoom = np.divide(pixels.shape[1::-1], low_res.shape[1::-1])
    return [
        Face(face.box * np.tile(zoom, 2), face.landmarks * zoom, face.score)
        for face in mtcnn(low_res)
    ]


def _within(source: Source, face: Face) -> Face:
    """The frame may cut a face, but must hold some of it."""
    (left, top, width, height), (rows, columns) = face.box, source.colour.shape[:2]
    if not (-width < left < columns and -height < top < rows):
        raise InputError(f"a box lies outside the picture, which is {columns}x{rows}")
    return face
