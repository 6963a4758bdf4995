"""Scans a pyramid, for the places that might be faces.

LiteRT takes as long to change a graph's size as to run it. So levels are cut into pieces, and
those are laid out on sheets of one size.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from keras_gln.faces.mtcnn import candidates, cascade
from keras_gln.faces.mtcnn.cascade import SIDES, STRIDES
from keras_gln.faces.mtcnn.pyramid import Pyramid
from keras_gln.threads import in_parallel

SHEET = 192  # its feature maps stay in the CPU's cache
# Pieces lie on this grid, and reach one step past the frame, which may cut a face.
GRID = STRIDES["rotation"]
OVERLAP = SIDES["rotation"] - GRID
OPEN_SPACES = 256  # older ones are given up, or laying out would take quadratic time
NARROWEST_LEVEL = 8  # pixels; in this one, a face overflows the frame


class Piece(NamedTuple):
    """Part of the level whose pixels are `step` wide."""

    step: float
    left: int
    top: int
    width: int
    height: int


Layout = list[tuple[Piece, int, int]]  # with the left and top of each on the sheet


def propose(
    pyramid: Pyramid, smallest: float, thresholds: Mapping[str, float]
) -> dict[str, np.ndarray]:
    """For each network that is named, the candidates whose odds reach its threshold."""
    sheets = _layouts(_pieces(pyramid, smallest))
    found = list(in_parallel(partial(_search, pyramid, thresholds), sheets))
    return {name: candidates.joined(each[name] for each in found) for name in thresholds}


def _pieces(pyramid: Pyramid, smallest: float) -> Iterator[Piece]:
    level = round(2 * math.log2(smallest / SIDES["pnet"]))
    while (step := 2 ** (level / 2)) * NARROWEST_LEVEL <= min(pyramid.width, pyramid.height):
        for top, height in _spans(pyramid.height / step):
            for left, width in _spans(pyramid.width / step):
                yield Piece(step, left, top, width, height)
        level += 1


def _spans(length: float) -> Iterator[tuple[int, int]]:
    end = GRID * math.ceil(length / GRID) + GRID
    for start in range(-GRID, end - OVERLAP, SHEET - OVERLAP):
        yield start, min(SHEET, end - start)


def _layouts(pieces: Iterable[Piece]) -> list[Layout]:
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
        spaces += [space for space in (beside, below) if min(space[3:]) > OVERLAP]
        del spaces[:-OPEN_SPACES]
    return layouts


def _search(
    pyramid: Pyramid, thresholds: Mapping[str, float], layout: Layout
) -> dict[str, np.ndarray]:
    sheet = np.zeros((SHEET, SHEET, 3), np.float32)
    for piece, left, top in layout:
        sheet[top : top + piece.height, left : left + piece.width] = pyramid.window(*piece)
    return {name: _scanned(name, least, sheet, layout) for name, least in thresholds.items()}


def _scanned(name: str, threshold: float, sheet: np.ndarray, layout: Layout) -> np.ndarray:
    outputs, side, stride = cascade.scan(name, sheet), SIDES[name], STRIDES[name]
    centres, sides, peaks = [], [], []
    for piece, left, top in layout:
        own = outputs[top // stride :, left // stride :]
        own = own[: (piece.height - side) // stride + 1, : (piece.width - side) // stride + 1]
        rows, columns = _peaks(own[..., -1], threshold)
        first = complex(piece.left + side / 2, piece.top + side / 2)
        centres.append(piece.step * (first + stride * (columns + 1j * rows)))
        sides.append(np.full(len(rows), piece.step * side))
        peaks.append(own[rows, columns])
    read = candidates.voted if name == "rotation" else candidates.judged
    return read(*map(np.concatenate, (centres, sides, peaks)))


def _peaks(odds: np.ndarray, threshold: float) -> tuple[np.ndarray, ...]:
    """Keeping only peaks does the work of non-maximum suppression, in linear time."""
    highest = odds.copy()
    for plane in (highest, highest.T):
        pairs = np.maximum(plane[1:], plane[:-1])
        plane[1:] = pairs
        np.maximum(plane[:-1], pairs, out=plane[:-1])
    return np.nonzero((odds >= threshold) & (odds == highest))
