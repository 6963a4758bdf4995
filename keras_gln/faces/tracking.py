"""Links the faces that are found every few frames into tracks, and follows them in between."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import product, takewhile
from typing import NamedTuple

import numpy as np

from keras_gln.faces.appearance import (
    bust,
    centre,
    detail_and_glimpse,
    find_again,
    likeness,
    template,
)
from keras_gln.faces.grid import Grid
from keras_gln.faces.heads import Head
from keras_gln.faces.tracks import RECORD
from keras_gln.media.clip import ClipFrame

FOLLOWED = 0.6  # the likeness at which a face is still in sight
UNCONFIRMED = 0.75  # and the one that it needs if the detector never sees it again
# The likeness that a bust needs after it was hidden, and how much more for each side it is off.
RECOGNISED, DOUBT = 0.5, 0.08
# In sides of the face: how far off it may be for sure, how fast that doubt grows, and its limit.
NEAR, STRAY_A_SECOND, FARTHEST = 0.5, 8, 4
GROWTH = 1.6  # a face that is this many times as large or as small is another
PATIENCE = 2.0  # seconds without a detection, after which a track ends
FEWEST_MISSES, MOST_MISSES = 2, 50  # of the detector, in a clip with very slow or no timing
BRIDGED = 3  # frames; so short a gap is a blur or a quick turn, and is filled in
SURE = 0.97  # the detector's score for a face that it needs to see only once
GRID_SLACK, GRID_REACH = 0.25, 5  # the logarithm of a ratio of resolutions, and detections


class Step(NamedTuple):
    """Where a face is in one frame."""

    frame: ClipFrame
    box: np.ndarray
    likeness: float


class Detection:
    def __init__(self, frame: ClipFrame, head: Head) -> None:
        self.frame, self.time = frame.number, frame.time
        self.face, self.grid = head.as_face(), head.grid
        self.box = self.face.box
        self.template = template(frame.source.colour, self.box)
        self.bust = bust(frame.source.colour, self.box)

    def follow(
        self, frames: Iterable[ClipFrame], box: np.ndarray, velocity: np.ndarray
    ) -> Iterator[Step]:
        """From `box` in the frame before these, for as long as the face is in sight."""
        for frame in frames:
            pixels = frame.source.colour
            found, alike = find_again(self.template, pixels, _shifted(box, velocity))
            is_inside = (centre(found) > 0).all() and (centre(found) < pixels.shape[1::-1]).all()
            if alike < FOLLOWED or not is_inside:
                return
            box, velocity = found, (velocity + found[:2] - box[:2]) / 2
            yield Step(frame, box, alike)

    def records(self, steps: Sequence[Step], grid: int) -> np.ndarray:
        points, score = self.face.landmarks, self.face.score
        records = np.zeros(len(steps), RECORD)
        records["landmarks"] = np.nan if points is None else (points - self.box[:2]) / self.box[2:]
        records["score"], records["grid"] = np.nan if score is None else score, grid
        for record, ((number, time, source), box, alike) in zip(records, steps, strict=True):
            record["frame"], record["time"], record["box"] = number, time, box
            record["likeness"] = alike
            record["detail"], record["glimpse"] = detail_and_glimpse(source.colour, box)
            record["quantiser"] = np.nan if source.quantiser is None else source.quantiser
        return records


class Trail:
    """A track in the making.

    Attributes:
        last: Its latest detection.
        ahead: Where it has been followed to, in the frames that the tracker has in hand.
    """

    def __init__(self, frames: Sequence[ClipFrame], first: Detection) -> None:
        self.last = first
        self._grids: list[Grid] = []  # as each detection measured it
        self.ahead: list[Step] = []
        self._confirmed = bytearray()
        self._unconfirmed = np.empty(0, RECORD)  # since the last detection
        self._velocity = np.zeros(2)  # pixels a frame
        self._misses, self._is_sure = 0, False
        self._confirm(frames, first)

    def follow(self, frames: Sequence[ClipFrame]) -> None:
        number, box = self._latest()
        is_in_sight = number == frames[0].number - 1
        self.ahead = list(self.last.follow(frames, box, self._velocity)) if is_in_sight else []

    def affinity(self, seen: Detection) -> float:
        """Above 0 if it may be this face, and the higher the likelier."""
        if np.array_equal(seen.box, self.last.box):
            return math.inf  # as for a box that was given
        number, box = self._latest()
        expected = centre(box) + self._velocity * (seen.frame - number)
        hidden = (
            (seen.time - self.last.time) * (seen.frame - number) / (seen.frame - self.last.frame)
        )
        side, seen_side = math.sqrt(box[2:].prod()), math.sqrt(seen.box[2:].prod())
        # It may have kept its speed, or stopped.
        apart = min(math.dist(centre(seen.box), each) for each in (expected, centre(box))) / side
        reach = min(NEAR + STRAY_A_SECOND * hidden + NEAR * (number < seen.frame), FARTHEST)
        if apart > reach or not 1 / GROWTH < seen_side / side < GROWTH:
            return 0
        alike = likeness(self.last.bust, seen.bust)
        if number == seen.frame:
            return 2 + alike - apart
        is_close = apart < NEAR and seen.frame - number <= 2 * BRIDGED
        needed = RECOGNISED / 2 if is_close else RECOGNISED + DOUBT * apart
        return 1 + alike - apart / reach if alike > needed else 0

    def see(self, frames: Sequence[ClipFrame], seen: Detection) -> None:
        """The face was detected in the last of these frames."""
        if np.array_equal(seen.box, self.last.box):
            self._unconfirmed["box"] = seen.box
            self.ahead = [Step(frame, seen.box, 1) for frame in frames]
        self._confirm(frames, seen)

    def miss(self, others: Sequence[Detection]) -> None:
        """If it has been followed onto somebody else's face, it was lost on the way."""
        number, box = self._latest()
        self._misses += 1
        if any(number == other.frame and _is_on(box, other.box) for other in others):
            self.ahead = []
        self._set_aside(self.ahead)

    def is_lost(self, time: float) -> bool:
        is_overdue = time - self.last.time > PATIENCE and self._misses > FEWEST_MISSES
        return is_overdue or self._misses > MOST_MISSES

    def is_real(self, searches: int) -> bool:
        """Cloth and leaves look like a face by luck, which seldom lasts."""
        return self._is_sure or len(self._grids) >= min(3, searches / 2)

    def records(self) -> np.ndarray:
        tail = takewhile(lambda record: record["likeness"] >= UNCONFIRMED, self._unconfirmed)
        return np.frombuffer(self._confirmed + b"".join(map(np.void.tobytes, tail)), RECORD)

    def grids(self) -> list[Grid]:
        """For each detection, the median of those around it, held until it really changes."""
        held: list[Grid] = []
        for index in range(len(self._grids)):
            around = self._grids[max(0, index - GRID_REACH) : index + GRID_REACH + 1]
            median = sorted(around, key=lambda grid: grid.period)[len(around) // 2]
            is_same = held and abs(math.log(median.period / held[-1].period)) < GRID_SLACK
            held.append(held[-1] if is_same else median)
        return held

    def _latest(self) -> tuple[int, np.ndarray]:
        if self.ahead:
            return self.ahead[-1].frame.number, self.ahead[-1].box
        if len(self._unconfirmed):
            return int(self._unconfirmed["frame"][-1]), self._unconfirmed["box"][-1]
        return self.last.frame, self.last.box

    def _set_aside(self, steps: Sequence[Step]) -> None:
        records = self.last.records(steps, len(self._grids) - 1)
        self._unconfirmed, self.ahead = np.append(self._unconfirmed, records), []

    def _confirm(self, frames: Sequence[ClipFrame], seen: Detection) -> None:
        """Joins the way forwards from the last detection to the way backwards from this one."""
        number, box = self._latest()
        steps = [Step(frames[-1], seen.box, 1)]
        if self.ahead and number == seen.frame:
            self._set_aside(self.ahead[:-1])
            share = (self._unconfirmed["frame"] - self.last.frame) / (seen.frame - self.last.frame)
            self._unconfirmed["box"] += np.outer(share, seen.box - box)  # the drift
        else:
            self._set_aside(self.ahead)
            unseen = [frame for frame in frames[:-1] if seen is self.last or frame.number > number]
            steps[:0] = reversed(list(seen.follow(unseen[::-1], seen.box, -self._velocity)))
            if seen is not self.last:
                steps[:0] = _bridge(number, box, unseen, steps[0])
        self._confirmed += self._unconfirmed.tobytes()
        self._confirmed += seen.records(steps, len(self._grids)).tobytes()
        self._grids.append(seen.grid)
        recent = np.frombuffer(self._confirmed[-6 * RECORD.itemsize :], RECORD)
        elapsed = max(1, seen.frame - recent["frame"][0])
        self._velocity = (centre(seen.box) - centre(recent["box"][0])) / elapsed
        self.last, self._unconfirmed, self._misses = seen, np.empty(0, RECORD), 0
        self._is_sure |= seen.face.score is None or seen.face.score >= SURE


class Tracker:
    """Follows the faces of one shot."""

    def __init__(self) -> None:
        self._live: list[Trail] = []
        self._lost: list[Trail] = []
        self._searches = 0

    def advance(self, frames: Sequence[ClipFrame], heads: Sequence[Head]) -> None:
        """Takes the next few frames, and the heads that were found in the last of them."""
        self._searches += 1
        detections = [Detection(frames[-1], head) for head in heads]
        for trail in self._live:
            trail.follow(frames)
        pairs = _likeliest_pairs(self._live, detections)
        for trail in self._live:
            if trail in pairs:
                trail.see(frames, pairs[trail])
            else:
                trail.miss(detections)
        lost = [trail for trail in self._live if trail.is_lost(frames[-1].time)]
        self._lost += [trail for trail in lost if trail.is_real(self._searches)]
        self._live = [trail for trail in self._live if trail not in lost]
        self._live += [Trail(frames, each) for each in detections if each not in pairs.values()]

    def trails(self) -> list[Trail]:
        return self._lost + [trail for trail in self._live if trail.is_real(self._searches)]


def _likeliest_pairs(
    trails: Sequence[Trail], detections: Sequence[Detection]
) -> dict[Trail, Detection]:
    rated = [(trail.affinity(seen), trail, seen) for trail, seen in product(trails, detections)]
    pairs: dict[Trail, Detection] = {}
    for affinity, trail, seen in sorted(rated, key=lambda each: -each[0]):
        if affinity > 0 and trail not in pairs and seen not in pairs.values():
            pairs[trail] = seen
    return pairs


def _bridge(number: int, box: np.ndarray, frames: Sequence[ClipFrame], end: Step) -> list[Step]:
    """A straight line from `box` in frame `number`, if the gap is short and within these frames."""
    gap = [frame for frame in frames if frame.number < end.frame.number]
    if len(gap) > BRIDGED or number + len(gap) + 1 < end.frame.number:
        return []
    boxes = np.linspace(box, end.box, len(gap) + 2)[1:-1]
    return [Step(frame, between, 0) for frame, between in zip(gap, boxes, strict=True)]


def _shifted(box: np.ndarray, by: np.ndarray) -> np.ndarray:
    return np.append(box[:2] + by, box[2:])


def _is_on(box: np.ndarray, other: np.ndarray) -> bool:
    return bool((np.abs(centre(box) - centre(other)) < other[2:] / 2).all())
