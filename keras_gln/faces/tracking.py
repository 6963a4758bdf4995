"""Follows heads from frame to frame, so that a detector's jitter and misses do not flicker."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from keras_gln.faces.heads import Head

# As shares of a head's side. The models tolerate framing that is off by this much.
SLACK = 0.08
SIZE_SLACK = 0.2
ANGLE_SLACK = 25  # degrees
GRID_SLACK = 0.25  # the log of a ratio of resolutions

HELD_FRAMES = 6  # a head that is missed, or measures differently, stays as it is for this long
FADE = 0.25  # a frame


@dataclass
class _Track:
    head: Head
    missed: int = 0
    doubts: int = 0  # frames in a row that showed another resolution

    def see(self, seen: Head) -> None:
        head, slack = self.head, SLACK * self.head.side
        agrees = abs(math.log(seen.grid.period / head.grid.period)) < GRID_SLACK
        self.doubts = 0 if agrees else self.doubts + 1
        turn = abs((seen.angle - head.angle + 180) % 360 - 180)
        self.head = Head(
            x=min(max(head.x, seen.x - slack), seen.x + slack),
            y=min(max(head.y, seen.y - slack), seen.y + slack),
            side=seen.side if abs(seen.side / head.side - 1) > SIZE_SLACK else head.side,
            angle=seen.angle if turn > ANGLE_SLACK else head.angle,
            grid=seen.grid if self.doubts > HELD_FRAMES else head.grid,
            weight=min(1, head.weight + FADE),
            face=seen.face,
        )
        self.missed = 0
        self.doubts %= HELD_FRAMES + 1

    def miss(self) -> None:
        self.missed += 1
        if self.missed > HELD_FRAMES:
            self.head = replace(self.head, weight=self.head.weight - FADE)


class Tracker:
    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._first_weight = 1.0

    def follow(self, seen: Sequence[Head]) -> list[Head]:
        """The heads to redraw in this frame, given those that the detector saw in it."""
        new = list(seen)
        for track in self._tracks:
            if match := next(filter(track.head.overlaps, new), None):
                new.remove(match)
                track.see(match)
            else:
                track.miss()
        self._tracks = [track for track in self._tracks if track.head.weight > 0]
        self._tracks += [_Track(replace(head, weight=self._first_weight)) for head in new]
        self._first_weight = FADE
        return [track.head for track in self._tracks]
