"""Track: from a clip's frames to its cuts, and to each person's way through it."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, groupby
from typing import NamedTuple

import numpy as np

from keras_gln.faces.detector import Detector, whole_frame
from keras_gln.faces.face import Face
from keras_gln.faces.grid import Grid
from keras_gln.faces.heads import Head
from keras_gln.faces.softness import measured_in_clip
from keras_gln.faces.tracking import Tracker, Trail
from keras_gln.faces.tracks import Track, recorded_face
from keras_gln.media.clip import ClipFrame
from keras_gln.media.motion import is_cut, thumbnail
from keras_gln.media.pixels import area
from keras_gln.media.source import Source
from keras_gln.pipeline.best_frame import best_record
from keras_gln.pipeline.locate import locate, may_be_one_head
from keras_gln.pipeline.streaming import SMALL_PICTURE
from keras_gln.pipeline.trust import has_enough_detail
from keras_gln.threads import in_parallel

# Faces are searched for after this many frames or seconds, and at each end of a shot.
SEARCH_FRAMES, SEARCH_SECONDS = 5, 0.19
# As shares of a head's side. The models tolerate framing that is off by this much.
SLACK, SIZE_SLACK = 0.06, 0.12
ANGLE_SLACK = 25  # degrees
SIZE_FRAMES = 7  # a head's size is the median over this many frames on either side
FADE_FRAMES = 3


class Stretch(NamedTuple):
    """A few frames, of which the last is searched."""

    shot: int  # the number of its shot's first frame
    frames: list[ClipFrame]


class FramedHead(NamedTuple):
    frame: int
    track: int
    head: Head


class TrackedFrame(NamedTuple):
    shot: int
    heads: dict[int, Head]  # by their tracks' ids


@dataclass(frozen=True)
class Tracking:
    """
    Attributes:
        cuts: The numbers of the frames that begin a shot, and of the one after the last.
    """

    tracks: list[Track]
    cuts: set[int]

    def by_frame(self) -> Iterator[TrackedFrame]:
        """From the first frame on, for ever."""
        in_order = heapq.merge(*(_framed_heads(track, self.cuts) for track in self.tracks))
        waiting, shot = next(in_order, None), 0
        for number in count():
            shot, heads = number if number in self.cuts else shot, {}
            while waiting and waiting.frame == number:
                heads[waiting.track], waiting = waiting.head, next(in_order, None)
            yield TrackedFrame(shot, heads)


def track(
    frames: Iterable[ClipFrame], detector: Detector | None, boxes: Sequence[Face]
) -> Tracking:
    def search(stretch: Stretch) -> tuple[Stretch, list[Head]]:
        source = stretch.frames[-1].source
        heads = locate(source, detector, boxes).heads
        return stretch, [measured_in_clip(head, source.colour) for head in heads]

    frames = iter(frames)
    if (first := next(frames, None)) is None:
        return Tracking([], set())
    if detector is None and not boxes and may_be_one_head(first.source.colour):
        detector = whole_frame  # or frames would differ in whether they are one
    trails: list[Trail] = []
    cuts = set()
    searched = in_parallel(search, _stretches(chain([first], frames)), frame_threads(first.source))
    for shot, stretches in groupby(searched, lambda each: each[0].shot):
        tracker = Tracker()
        for stretch, heads in stretches:
            tracker.advance(stretch.frames, heads)
        trails += tracker.trails()
        cuts |= {shot, stretch.frames[-1].number + 1}
    paths = [(trail.records(), trail.grids()) for trail in trails]
    paths.sort(key=lambda path: (path[0]["frame"][0], path[0]["box"][0, 0]))
    return Tracking([_track(number, *path) for number, path in enumerate(paths, start=1)], cuts)


def frame_threads(source: Source) -> int | None:
    """How many frames like this to work on at once. A large one has work for every core."""
    return None if area(source.colour) <= SMALL_PICTURE else 1


def _track(number: int, records: np.ndarray, grids: Sequence[Grid]) -> Track:
    best = best_record(records)
    head = replace(Head.around(recorded_face(best)), grid=grids[best["grid"]])
    trusted = has_enough_detail(head, None, float(np.nan_to_num(best["quantiser"])))
    return Track(number, int(best["frame"]), trusted, records, grids)


def _framed_heads(track: Track, cuts: set[int]) -> Iterator[FramedHead]:
    """The framing moves only when it must, so that the detector's jitter does not flicker."""
    records = track.records
    for run in np.split(records, np.flatnonzero(np.diff(records["frame"]) > 1) + 1):
        start, stop, head = int(run["frame"][0]), int(run["frame"][-1]) + 1, None
        for index, record in enumerate(run):
            seen = Head.around(recorded_face(record))
            areas = run["box"][max(0, index - SIZE_FRAMES) : index + SIZE_FRAMES + 1, 2:].prod(1)
            side = seen.side * float(np.sqrt(np.median(areas) / record["box"][2:].prod()))
            # A face that comes into sight or goes out of it fades, but not at a cut.
            ends = (start, index + 1), (stop, len(run) - index)
            shown = min([FADE_FRAMES, *(frames for end, frames in ends if end not in cuts)])
            seen = replace(
                seen, side=side, grid=track.grids[record["grid"]], weight=shown / FADE_FRAMES
            )
            head = _held(head or seen, seen)
            yield FramedHead(start + index, track.id, head)


def _held(head: Head, seen: Head) -> Head:
    slack, turn = SLACK * head.side, abs((seen.angle - head.angle + 180) % 360 - 180)
    return replace(
        seen,
        x=min(max(head.x, seen.x - slack), seen.x + slack),
        y=min(max(head.y, seen.y - slack), seen.y + slack),
        side=seen.side if abs(seen.side / head.side - 1) > SIZE_SLACK else head.side,
        angle=seen.angle if turn > ANGLE_SLACK else head.angle,
    )


def _stretches(frames: Iterable[ClipFrame]) -> Iterator[Stretch]:
    shot, searched_at, before, then = 0, 0.0, None, 0.0
    waiting: list[ClipFrame] = []
    for frame in frames:
        now = thumbnail(frame.source.colour)
        if before is not None and is_cut(before, now, frame.time - then):
            if waiting:
                yield Stretch(shot, waiting)
            shot, waiting = frame.number, []
        waiting.append(frame)
        is_due = len(waiting) == SEARCH_FRAMES or frame.time - searched_at >= SEARCH_SECONDS
        if is_due or frame.number == shot:
            yield Stretch(shot, waiting)
            searched_at, waiting = frame.time, []
        before, then = now, frame.time
    if waiting:
        yield Stretch(shot, waiting)
