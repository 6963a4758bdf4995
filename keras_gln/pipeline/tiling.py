"""Cuts a picture into the overlapping windows that a model takes, and joins their results."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from keras_gln.media.pixels import blend, fade
from keras_gln.spec import Spec


@dataclass(frozen=True)
class Span:
    """A window's place along one axis."""

    given: slice  # of the picture
    kept: slice  # of the window, whose outermost pixels lack context
    overlap: int  # how many of those lie over the window before


@dataclass(frozen=True)
class Tile:
    rows: Span
    columns: Span

    def cut(self, picture: np.ndarray) -> np.ndarray:
        return picture[self.rows.given, self.columns.given]

    def lay(self, canvas: np.ndarray, enlarged: np.ndarray, scale: int) -> None:
        """Put this tile's result in its place, fading in over the tiles before it."""
        spans = self.rows, self.columns
        kept = tuple(slice(scale * span.kept.start, scale * span.kept.stop) for span in spans)
        piece = enlarged[kept]
        place = canvas[scale * self.rows.given.start :, scale * self.columns.given.start :][kept]
        down, across = (scale * span.overlap for span in spans)
        left = blend(place[:, :across], piece[:, :across], fade(across, across, 0)[:, None])
        place[down:, across:] = piece[down:, across:]
        place[down:, :across] = left[down:]
        top = np.concatenate([left[:down], np.broadcast_to(piece, place.shape)[:down, across:]], 1)
        place[:down] = blend(place[:down], top, fade(down, down, 0)[:, None, None])


def tiles(shape: Sequence[int], spec: Spec) -> list[Tile]:
    """In the order in which they must be laid."""
    return [Tile(*spans) for spans in product(*(_spans(length, spec) for length in shape[:2]))]


def _spans(length: int, spec: Spec) -> list[Span]:
    overlap, trim = 2 * spec.margin, spec.margin // 2
    count = max(1, math.ceil((length - overlap) / (spec.window - overlap)))
    side = min(length, spec.legal(math.ceil((length + (count - 1) * overlap) / count)))
    spans, laid = [], 0
    for number in range(count):
        start = round(number * (length - side) / max(count - 1, 1))
        kept = slice(trim * (number > 0), side - trim * (number < count - 1))
        spans.append(Span(slice(start, start + side), kept, max(0, laid - start - kept.start)))
        laid = start + kept.stop
    return spans
