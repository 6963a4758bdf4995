"""Close-ups: each face alone, with only as much work as that takes."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from keras_gln.faces.face import Face
from keras_gln.faces.heads import Head
from keras_gln.faces.tracks import Track
from keras_gln.pipeline.crop import COARSE_WINDOW
from keras_gln.pipeline.enhance import BATCH_PIXELS
from keras_gln.pipeline.pipeline import Pipeline
from keras_gln.pipeline.scene import Restoration, Scene
from keras_gln.threads import in_groups


class CloseUp(NamedTuple):
    """
    Attributes:
        number: From 1: a photo's faces from left to right, or a track's id.
        restoration: Of the head and a little of what is around it.
        face: As it lies in the whole picture.
    """

    number: int
    restoration: Restoration
    face: Face
    track: Track | None = None

    @classmethod
    def of(
        cls, number: int, head: Head, restoration: Restoration, track: Track | None = None
    ) -> "CloseUp":
        (face,) = restoration.faces
        return cls(number, restoration, head.as_face(face.model, face.trusted), track)


def restore_faces(scene: Scene, pipeline: Pipeline) -> Iterator[CloseUp]:
    pipeline = for_close_ups(pipeline)
    heads = enumerate(sorted(scene.heads, key=lambda head: head.x), start=1)
    for group in in_groups(heads, lambda each: each[1].side ** 2, BATCH_PIXELS):
        restorations = pipeline.render([around(scene, head) for _, head in group])
        for (number, head), restoration in zip(group, restorations, strict=True):
            yield CloseUp.of(number, head, restoration)


def for_close_ups(pipeline: Pipeline) -> Pipeline:
    """Little of the background shows, so it is enlarged in the plain and quick way."""
    pipeline = copy(pipeline)
    pipeline.keep_background = True
    return pipeline


def around(scene: Scene, head: Head) -> Scene:
    """The part of a scene that this head needs, and no other head."""
    source = scene.source
    window = head.window(round(COARSE_WINDOW * head.side) + 4, source.colour.shape)
    part = replace(source, colour=source.colour[window].copy(), alpha=source.alpha[window].copy())
    heads = [_moved(head, -window[1].start, -window[0].start)]
    return replace(scene, source=part, heads=heads, sharp_parts=None)


def _moved(head: Head, right: int, down: int) -> Head:
    face, shift = head.as_face(), np.array([right, down])
    points = None if face.landmarks is None else face.landmarks + shift
    face = replace(face, box=face.box + np.append(shift, (0, 0)), landmarks=points)
    grid = head.grid.moved(right, down)
    return replace(head, x=head.x + right, y=head.y + down, grid=grid, face=face)
