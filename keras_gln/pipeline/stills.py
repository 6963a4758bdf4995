"""The best still of each person in a clip: their best frame, with its neighbours fused into it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from keras_gln.faces.heads import Head
from keras_gln.faces.tracks import Track
from keras_gln.media.clip import ClipFrame
from keras_gln.pipeline.background import enlarge_background
from keras_gln.pipeline.best_frame import NEIGHBOURS
from keras_gln.pipeline.close_ups import CloseUp, around, for_close_ups
from keras_gln.pipeline.fuse import CroppedFrame, enhance_frames, fuse
from keras_gln.pipeline.pipeline import Pipeline
from keras_gln.pipeline.scene import Scene
from keras_gln.pipeline.track import Tracking
from keras_gln.threads import in_parallel

NEIGHBOUR_PIXELS = 100_000  # in the faces on one side of the best, so a very large one gets fewer

View = tuple[Head, Scene]  # a head in its frame, and the part around it


def best_stills(
    frames: Iterable[ClipFrame], tracking: Tracking, pipeline: Pipeline
) -> Iterator[CloseUp]:
    """In the order in which they are complete. Each head gets the model that a photo's would."""
    pipeline = for_close_ups(pipeline)
    return in_parallel(lambda each: _still(*each, pipeline), _gathered(frames, tracking))


def _gathered(
    frames: Iterable[ClipFrame], tracking: Tracking
) -> Iterator[tuple[Track, Mapping[int, View]]]:
    """Each track, with its views by their frames' numbers, as soon as it has them all."""
    tracks = {track.id: track for track in tracking.tracks}
    wanted = {track.id: _neighbourhood(track) for track in tracking.tracks}
    views: dict[int, dict[int, View]] = defaultdict(dict)
    last = max((numbers[-1] for numbers in wanted.values()), default=-1)
    for number, frame, (_, heads) in zip(
        range(last + 1), frames, tracking.by_frame(), strict=False
    ):
        for track, head in heads.items():
            if number in wanted[track]:
                # Unlike a frame, a still needs no steady framing and no fading.
                centred = replace(Head.around(head.as_face()), grid=head.grid)
                views[track][number] = centred, around(Scene(frame.source, []), centred)
            if number == wanted[track][-1]:
                yield tracks[track], views.pop(track)


def _neighbourhood(track: Track) -> list[int]:
    numbers, (_, _, width, height) = track.records["frame"], track.best_sighting.box
    reach = min(NEIGHBOURS, NEIGHBOUR_PIXELS / (width * height))
    return numbers[abs(numbers - track.best) <= reach].tolist()


def _still(track: Track, views: Mapping[int, View], pipeline: Pipeline) -> CloseUp:
    cropped = [
        CroppedFrame.of(scene.source, {track.id: scene.heads[0]}, pipeline)
        for _, scene in views.values()
    ]
    (fused,) = fuse([enhance_frames(cropped)])
    restoration = fused[list(views).index(track.best)].composed(pipeline, enlarge_background)
    return CloseUp.of(track.id, views[track.best][0], restoration, track)
