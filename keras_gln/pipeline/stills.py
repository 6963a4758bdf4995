"""Close-ups: each face alone, with only as much work as that takes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from keras_gln.faces.heads import HEAD_TO_FACE, Head
from keras_gln.faces.tracks import Track
from keras_gln.media.clip import ClipFrame
from keras_gln.pipeline.background import enlarge_background
from keras_gln.pipeline.crop import COARSE_WINDOW
from keras_gln.pipeline.fuse import CroppedFrame, enhance_frames, fuse
from keras_gln.pipeline.pipeline import Pipeline
from keras_gln.pipeline.scene import Restoration, Scene
from keras_gln.pipeline.track import Tracking

NEIGHBOURS = 6  # frames on either side of the best one, that are fused into it
NEIGHBOUR_PIXELS = 1_500_000  # in all of those heads, so a very large one gets fewer


class Still(NamedTuple):
    """The best picture of one person. Its scene is a close-up, and not the whole frame."""

    track: Track
    restoration: Restoration


def best_stills(
    frames: Iterable[ClipFrame], tracking: Tracking, pipeline: Pipeline
) -> Iterator[Still]:
    """In the order in which they are complete. Each head gets the model that a photo's would."""
    tracks = {track.id: track for track in tracking.tracks}
    spans = {track.id: _neighbourhood(track) for track in tracking.tracks}
    waiting: dict[int, dict[int, Scene]] = defaultdict(dict)
    for frame, (_, heads) in zip(frames, tracking.by_frame(), strict=False):
        for track, head in heads.items():
            if frame.number in spans[track]:
                scene = close_up(Scene(frame.source, [replace(head, weight=1)]))
                waiting[track][frame.number] = scene
            if frame.number == spans[track][-1]:
                yield _still(tracks[track], waiting.pop(track), pipeline)


def close_up(scene: Scene) -> Scene:
    """The part of a scene that its one head needs."""
    (head,), source = scene.heads, scene.source
    window = head.window(round(COARSE_WINDOW * head.side) + 4, source.colour.shape)
    part = replace(source, colour=source.colour[window].copy(), alpha=source.alpha[window].copy())
    return Scene(part, [_moved(head, -window[1].start, -window[0].start)])


def _moved(head: Head, right: int, down: int) -> Head:
    face = head.as_face()
    points = None if face.landmarks is None else face.landmarks + np.array([right, down])
    face = replace(face, box=face.box + np.array([right, down, 0, 0]), landmarks=points)
    grid = head.grid.moved(right, down)
    return replace(head, x=head.x + right, y=head.y + down, grid=grid, face=face)


def _neighbourhood(track: Track) -> list[int]:
    numbers, area = track.records["frame"], track.best_sighting.box[2] * track.best_sighting.box[3]
    reach = min(NEIGHBOURS, NEIGHBOUR_PIXELS / (2 * HEAD_TO_FACE**2 * area))
    return numbers[abs(numbers - track.best) <= reach].tolist()


def _still(track: Track, scenes: dict[int, Scene], pipeline: Pipeline) -> Still:
    cropped = [
        CroppedFrame.of(scene.source, {track.id: scene.heads[0]}, pipeline)
        for scene in scenes.values()
    ]
    (fused,) = fuse([enhance_frames(cropped)])
    return Still(
        track, fused[list(scenes).index(track.best)].composed(pipeline, enlarge_background)
    )
