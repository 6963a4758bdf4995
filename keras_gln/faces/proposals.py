"""Runs P-net over a pyramid, for the places that might be faces.

LiteRT takes as long to change a graph's size as to run it. So levels are cut into pieces, and
those are laid out on sheets of one size.
"""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from keras_gln.faces import candidates, cascade
from keras_gln.faces.cascade import CELL, STRIDE
from keras_gln.faces.pyramid import Pyramid
from keras_gln.threads import in_parallel

SHEET = 192  # its feature maps stay in the CPU's cache
MARGIN = 2  # around each level, for faces that the frame cuts
OVERLAP = CELL - STRIDE


class Piece(NamedTuple):
    """Part of the level whose pixels are `step` wide."""

    step: float
    left: int
    top: int
    width: int
    height: int


Layout = list[tuple[Piece, int, int]]  # with the left and top of each on the sheet


def propose(pyramid: Pyramid, smallest: float, threshold: float) -> np.ndarray:
    sheets = _layouts(_pieces(pyramid, smallest))
    return candidates.joined(in_parallel(partial(_search, pyramid, threshold), sheets))


def _pieces(pyramid: Pyramid, smallest: float) -> Iterator[Piece]:
    level = round(2 * math.log2(smallest / CELL))
    while (step := 2 ** (level / 2)) * (CELL - 2 * MARGIN) <= min(pyramid.width, pyramid.height):
        for top, height in _spans(pyramid.height / step):
            for left, width in _spans(pyramid.width / step):
                yield Piece(step, left, top, width, height)
        level += 1


def _spans(length: float) -> Iterator[tuple[int, int]]:
    end = STRIDE * math.ceil(length / STRIDE) + MARGIN
    for start in range(-MARGIN, end - OVERLAP, SHEET - OVERLAP):
        yield start, min(SHEET, end - start)


def _layouts(pieces: Iterable[Piece]) -> Iterator[Layout]:
    """The largest piece goes first. What it leaves of its space is split into two more."""
    layouts: list[Layout] = []
    spaces: list[tuple[Layout, int, int, int, int]] = []
    for piece in sorted(pieces, key=lambda piece: -piece.width * piece.height):
        fits = (n for n, (*_, w, h) in enumerate(spaces) if w >= piece.width and h >= piece.height)
        if (number := next(fits, None)) is None:
            layouts.append([])
            spaces.append((layouts[-1], 0, 0, SHEET, SHEET))
        layout, left, top, width, height = spaces.pop(-1 if number is None else number)
        layout.append((piece, left, top))
        beside = layout, left + piece.width, top, width - piece.width, piece.height
        below = layout, left, top + piece.height, width, height - piece.height
        spaces += [space for space in (beside, below) if min(space[3:]) >= CELL]
    return iter(layouts)


def _search(pyramid: Pyramid, threshold: float, layout: Layout) -> np.ndarray:
    sheet = np.zeros((SHEET, SHEET, 3), np.float32)
    for piece, left, top in layout:
        sheet[top : top + piece.height, left : left + piece.width] = pyramid.window(*piece)
    outputs = cascade.scan(sheet)
    found = []
    for piece, left, top in layout:
        own = outputs[top // STRIDE :, left // STRIDE :]
        own = own[: (piece.height - OVERLAP) // STRIDE, : (piece.width - OVERLAP) // STRIDE]
        rows, columns = _peaks(own[..., -1], math.log(threshold / (1 - threshold)))
        corners = STRIDE * (columns + 1j * rows) + complex(piece.left, piece.top)
        centres = piece.step * (corners + CELL * (0.5 + 0.5j))
        found.append(candidates.judged(centres, piece.step * CELL, own[rows, columns]))
    return candidates.joined(found)


def _peaks(odds: np.ndarray, threshold: float) -> tuple[np.ndarray, ...]:
    """Keeping only peaks does the work of non-maximum suppression, in linear time."""
    highest = odds.copy()
    for plane in (highest, highest.T):
        pairs = np.maximum(plane[1:], plane[:-1])
        plane[1:] = pairs
        np.maximum(plane[:-1], pairs, out=plane[:-1])
    return np.nonzero((odds >= threshold) & (odds == highest))
