"""Fuse: each enhanced head becomes a motion-compensated, robust mean of its neighbours in time.

Noise and compression differ from frame to frame, and so does what a network makes of them, while
the face stays. One running mean goes forwards and one backwards. Each is dropped wherever it
disagrees with the frame that it reaches, as at a blink or behind a hand, so it leaves no ghost.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from keras_gln.faces.appearance import centre
from keras_gln.faces.heads import Head
from keras_gln.media.motion import LINEAR, Flow, blurred, mean_square, resized, sampled
from keras_gln.media.source import Source
from keras_gln.pipeline.background import Background
from keras_gln.pipeline.crop import Crop, crop_heads
from keras_gln.pipeline.enhance import enhance
from keras_gln.pipeline.pipeline import Pipeline
from keras_gln.pipeline.scene import Restoration, Scene, no_progress
from keras_gln.threads import in_parallel

LOOK_AHEAD = 4  # frames past the end of a group
LARGE_PIXELS = 512**2  # of an enhanced head
MEMORY = 0.85  # what is left of a mean's weight after one frame, where all agrees
TOLERANCE = 128  # squared levels of disagreement, which leave 1 / e of that
CONTRAST_SHARE, NOISE_MARGIN = 0.06, 6
SPREAD = 1.0  # pixels of the network's input, over which disagreement is averaged


class CroppedFrame(NamedTuple):
    scene: Scene
    crops: Mapping[int, Crop]  # by their tracks' ids, in the order of compositing

    @classmethod
    def of(cls, source: Source, heads: Mapping[int, Head], pipeline: Pipeline) -> "CroppedFrame":
        scene = Scene(source, list(heads.values()))
        tracks = {id(head): track for track, head in heads.items()}
        crops = crop_heads(scene, pipeline.scale, pipeline.models)
        return cls(scene, {tracks[id(crop.head)]: crop for crop in crops})


@dataclass(frozen=True, eq=False)
class EnhancedHead:
    """A crop, and a network's output for it. Both stand as the head does in the frame."""

    crop: Crop
    pixels: np.ndarray
    fast: bool = False

    @cached_property
    def plane(self) -> np.ndarray:
        """What is fused. Half the size is three times as quick, and loses 0.1 dB of the gain."""
        height, width, _ = self.pixels.shape
        is_halved = self.fast or height * width > LARGE_PIXELS
        return resized(self.pixels, width // 2, height // 2) if is_halved else self.pixels

    @property
    def scale(self) -> float:
        """Of `plane`, from the network's input."""
        return len(self.plane) / len(self.crop.pixels)

    def with_plane(self, plane: np.ndarray) -> "EnhancedHead":
        if self.plane is not self.pixels:
            plane = self.pixels + resized(plane - self.plane, *self.pixels.shape[1::-1])
        return replace(self, pixels=plane)

    @property
    def to_face(self) -> np.ndarray:
        """An affine map from `plane` to the frame's pixels, counted from the face's centre."""
        (rows, columns), (left, top, right, _) = self.crop.window, self.crop.box
        period = (columns.stop - columns.start) / (right - left)
        step = period / self.scale
        corner = np.array([columns.start - left * period, rows.start - top * period])
        x, y = corner + step / 2 - centre(self.crop.head.as_face().box)
        return np.array([[step, 0, x], [0, step, y], [0, 0, 1]])


class EnhancedFrame(NamedTuple):
    scene: Scene
    heads: Mapping[int, EnhancedHead]

    def composed(self, pipeline: Pipeline, background: Background) -> Restoration:
        crops = [head.crop for head in self.heads.values()]
        outputs = (head.pixels for head in self.heads.values())
        return pipeline.compose(self.scene, crops, outputs, background, no_progress)


class Mean(NamedTuple):
    """Of a head, and of those that lead up to it from one direction."""

    head: EnhancedHead
    pixels: np.ndarray
    weight: np.ndarray  # how many frames each pixel is worth


class Past(NamedTuple):
    """What one group of frames hands on to the next, for one track."""

    mean: Mean | None = None
    flows: Sequence[Flow] = ()  # onwards from its head, as far as it looked ahead


def enhance_frames(frames: Sequence[CroppedFrame], fast: bool = False) -> list[EnhancedFrame]:
    """Track by track, since a network takes time to change the size of its input."""
    jobs = sorted((track, index) for index, frame in enumerate(frames) for track in frame.crops)
    outputs = dict(zip(jobs, enhance(frames[n].crops[track] for track, n in jobs), strict=True))

    def turned_back(crop: Crop, output: np.ndarray) -> EnhancedHead:
        pixels = np.ascontiguousarray(np.rot90(output, crop.turns))
        crop = replace(crop, pixels=np.rot90(crop.pixels, crop.turns), turns=0)
        return EnhancedHead(crop, pixels, fast)

    return [
        EnhancedFrame(
            scene,
            {track: turned_back(crop, outputs[track, index]) for track, crop in crops.items()},
        )
        for index, (scene, crops) in enumerate(frames)
    ]


def fuse(groups: Iterable[Sequence[EnhancedFrame]]) -> Iterator[list[EnhancedFrame]]:
    """Takes and gives a few frames at a time, and looks one group ahead."""
    pasts: dict[int, Past] = {}
    for group, following in pairwise(chain(groups, [()])):
        tracks = sorted({track for frame in group for track in frame.heads})
        work = partial(_fuse_track, group, following[:LOOK_AHEAD], pasts)
        fused, pasts = {}, {}
        for track, (heads, past) in zip(tracks, in_parallel(work, tracks), strict=True):
            fused[track], pasts[track] = iter(heads), past
        yield [
            EnhancedFrame(scene, {track: next(fused[track]) for track in heads})
            for scene, heads in group
        ]


def _fuse_track(
    group: Sequence[EnhancedFrame],
    following: Sequence[EnhancedFrame],
    pasts: Mapping[int, Past],
    track: int,
) -> tuple[list[EnhancedHead], Past]:
    heads, later = (
        [frame.heads[track] for frame in frames if track in frame.heads]
        for frames in (group, following)
    )
    start, known = pasts.get(track, Past())
    run = [start.head, *heads, *later] if start else [*heads, *later]
    flows = [*known, *in_parallel(_flow, pairwise(run[len(known) :]))]
    first, stop = int(bool(start)), len(run) - len(later)  # of `heads`, in the run
    forwards = _means(start or _alone(run[0]), run[1:stop], map(Flow.earlier, flows))
    backwards = _means(_alone(run[-1]), run[first:-1][::-1], map(Flow.later, flows[::-1]))
    before, after = in_parallel(list, [forwards, backwards])
    fused = list(map(_joined, before[first:], after[::-1]))
    return fused, Past(before[-1], flows[stop - 1 :])


def _flow(pair: tuple[EnhancedHead, EnhancedHead]) -> Flow:
    earlier, later = pair
    return Flow(earlier.plane, later.plane, np.linalg.inv(earlier.to_face) @ later.to_face)


def _alone(head: EnhancedHead) -> Mean:
    return Mean(head, head.plane, np.ones((*head.plane.shape[:2], 1), np.float32))


def _means(
    mean: Mean, heads: Sequence[EnhancedHead], all_places: Iterable[np.ndarray]
) -> Iterator[Mean]:
    """This mean, and then one for each head, given where its pixels lie in the one before it."""
    yield mean
    for head, places in zip(heads, all_places, strict=False):
        change = sampled(mean.pixels, places) - head.plane
        disagreement = blurred(mean_square(change), SPREAD * head.scale)[..., None]
        agreement = np.exp(-disagreement / _tolerance(head, disagreement))
        weight = MEMORY * sampled(mean.weight, places, LINEAR) * agreement
        mean = Mean(head, head.plane + change * (weight / (weight + 1)), weight + 1)
        yield mean


def _tolerance(head: EnhancedHead, disagreement: np.ndarray) -> float:
    """In a dim face, a blink is faint too. So it is lower there, as far as the noise allows."""
    contrast = 255**2 * float(head.plane[::4, ::4].var(axis=(0, 1)).mean())
    noise = float(np.median(disagreement[::4, ::4]))
    return min(TOLERANCE, max(CONTRAST_SHARE * contrast, NOISE_MARGIN * noise, 1))


def _joined(one: Mean, other: Mean) -> EnhancedHead:
    """Both hold the head itself, which must count only once."""
    total = one.pixels * one.weight + other.pixels * other.weight - one.head.plane
    return one.head.with_plane(total / (one.weight + other.weight - 1))
