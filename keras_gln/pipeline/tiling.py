"""Cuts a picture into the overlapping windows that a model takes, and joins their results."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product

import numpy as np

from keras_gln.media.pixels import blend, fade, is_grey, luma, resize_channels
from keras_gln.pipeline.tone import Tone
from keras_gln.spec import Spec


@dataclass(frozen=True)
class Span:
    """A window's place along one axis."""

    given: slice  # of the picture
    kept: slice  # of the window, whose outermost pixels lack context
    overlap: int  # how many of those lie over the window before

    def scaled(self, ratio: Fraction) -> "Span":
        """Its place in a picture `ratio` times as long: the whole pixels that it covers there."""
        start, first = self.given.start, self.given.start + self.kept.start
        given = slice(math.ceil(ratio * start), math.floor(ratio * self.given.stop))
        kept_from, kept_to = math.ceil(ratio * first), math.floor(ratio * (start + self.kept.stop))
        overlap = max(0, math.floor(ratio * (first + self.overlap)) - kept_from)
        return Span(given, slice(kept_from - given.start, kept_to - given.start), overlap)


@dataclass(frozen=True)
class Tile:
    rows: Span
    columns: Span

    def cut(self, picture: np.ndarray) -> np.ndarray:
        return picture[self.rows.given, self.columns.given]

    def scaled(self, down: Fraction, across: Fraction) -> "Tile":
        return Tile(self.rows.scaled(down), self.columns.scaled(across))

    def lay(self, canvas: np.ndarray, enlarged: np.ndarray, scale: int = 1) -> None:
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


class Windows:
    """The model's inputs that cover one picture, which is mirrored out if too small or uneven."""

    def __init__(self, picture: np.ndarray, spec: Spec, keep_tone: bool = True) -> None:
        self._scale = spec.scale
        picture = picture[..., :1] if is_grey(picture) else picture
        invents_colour = spec.heads_only and spec.channels == picture.shape[-1] == 3
        self._tone = Tone.of(picture) if keep_tone and invents_colour else None
        self._picture = picture = luma(picture) if self._tone else picture
        given = luma(picture) if spec.channels == 1 else picture.repeat(3 // picture.shape[-1], -1)
        missing = [max(0, spec.legal(length) - length) for length in picture.shape[:2]]
        self._padding = [(pixels // 2, pixels - pixels // 2) for pixels in missing]
        self._padded = (
            np.pad(given, [*self._padding, (0, 0)], "symmetric") if any(missing) else given
        )
        self._tiles = tiles(self._padded.shape, spec) if max(given.shape[:2]) > spec.window else []
        self.inputs = [tile.cut(self._padded) for tile in self._tiles] or [self._padded]

    def joined(self, outputs: Iterator[np.ndarray]) -> np.ndarray:
        """The enlarged picture, for which it takes one output for each input."""
        scale = self._scale
        if self._tiles:
            height, width, channels = self._padded.shape
            canvas = np.empty((scale * height, scale * width, channels), np.float32)
            for tile in self._tiles:
                tile.lay(canvas, next(outputs), scale)
        else:
            canvas = next(outputs)
        top, left = (scale * before for before, _ in self._padding)
        height, width = (scale * length for length in self._picture.shape[:2])
        return self._in_own_colours(canvas[top : top + height, left : left + width])

    def _in_own_colours(self, enlarged: np.ndarray) -> np.ndarray:
        if self._picture.shape[-1] == 1:
            return self._tone.applied(luma(enlarged)) if self._tone else luma(enlarged)
        if enlarged.shape[-1] == 3:
            return enlarged
        # Section 4.4 of the first paper: chroma, which is what luma leaves over, goes by bicubic.
        return enlarged + resize_channels(self._picture - luma(self._picture), *enlarged.shape[:2])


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
