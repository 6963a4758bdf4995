"""What might be faces, as one structured array. Places are complex numbers, x + iy."""

from collections.abc import Iterable

import numpy as np

CANDIDATE = np.dtype(
    [
        ("centre", np.complex64),
        ("across", np.complex64),  # the direction of the box's top edge, of length 1
        ("width", np.float32),
        ("height", np.float32),
        ("odds", np.float32),  # the logarithm, which still tells sure from surer
        ("landmarks", np.complex64, 5),
    ]
)
DIRECTIONS = np.exp(2j * np.pi * np.arange(12) / 12)  # of top edges, among which a network votes
LEAST_VOTE = -2.5  # the logarithm of a direction's chance against the favourite's


def joined(parts: Iterable[np.ndarray]) -> np.ndarray:
    return np.frombuffer(bytearray().join(part.tobytes() for part in parts), CANDIDATE)


def judged(centres: np.ndarray, tops: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """What a network made of some squares. Each of `tops` runs along a square's top edge."""
    left, top, right, bottom = outputs.T[:4]
    found = np.zeros(len(outputs), CANDIDATE)
    found["centre"] = centres + tops * (left + right + 1j * (top + bottom)) / 2
    found["across"] = tops / abs(tops)
    found["width"] = abs(tops) * (1 + right - left)
    found["height"] = abs(tops) * (1 + bottom - top)
    found["odds"] = outputs[:, -1]
    if outputs.shape[1] > 5:
        points = outputs.T[4:9] + 1j * outputs.T[9:14] - (0.5 + 0.5j)
        found["landmarks"] = (centres + tops * points).T
    return found


def voted(centres: np.ndarray, sides: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """From the rotation proposal network's outputs: one candidate for each likely direction."""
    votes = outputs[:, 3:-1] - outputs[:, 3:-1].max(axis=1, keepdims=True)
    is_peak = (votes >= np.roll(votes, 1, axis=1)) & (votes >= np.roll(votes, -1, axis=1))
    squares, directions = np.nonzero(is_peak & (votes > LEAST_VOTE))
    right, down, growth, *_, odds = outputs[squares].T
    found = np.zeros(len(squares), CANDIDATE)
    found["centre"] = centres[squares] + sides[squares] * (right + 1j * down)
    found["across"] = DIRECTIONS[directions]
    found["width"] = found["height"] = sides[squares] * np.exp(growth)
    found["odds"] = odds
    return found


def sides(found: np.ndarray) -> np.ndarray:
    return np.maximum(found["width"], found["height"])


def distinct(found: np.ndarray, reach: float, ratio: float = np.inf) -> np.ndarray:
    """The surest first, without those that are near a surer one.

    Args:
        reach: How near that is, as a share of either one's shorter side.
        ratio: Two that differ in size by more than this are never near.
    """
    found = _left_to_right(found)
    y = found["centre"].imag.copy()
    radii = reach * np.minimum(found["width"], found["height"])
    columns = _columns(found, found["centre"].real, radii)
    is_kept, is_covered = np.zeros((2, len(found)), bool)
    order = np.argsort(-found["odds"], kind="stable")
    for index in order.tolist():
        if is_covered[index]:
            continue
        column, radius = columns[index], radii[index]
        near = np.abs(y[column] - y[index]) < radius
        near &= (radii[column] < radius * ratio) & (radii[column] > radius / ratio)
        if not (near & is_kept[column]).any():
            is_kept[index] = True
            is_covered[column] |= near
    return found[order[is_kept[order]]]


def unexplained(found: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Those that are neither part of one of these faces, nor the same one the same way up."""
    found = _left_to_right(found)
    columns = _columns(found, faces["centre"].real, sides(faces) / 2)
    centres, directions, sizes = found["centre"], found["across"], sides(found)
    is_explained = np.zeros(len(found), bool)
    for column, centre, direction, side in zip(
        columns, faces["centre"], uprights(faces), sides(faces), strict=True
    ):
        is_same = (abs(directions[column] - direction) < 0.7) & (sizes[column] < 2 * side)
        is_part = sizes[column] < 0.65 * side
        is_explained[column] |= (abs(centres[column] - centre) < side / 2) & (is_same | is_part)
    return found[~is_explained]


def uprights(found: np.ndarray) -> np.ndarray:
    """The direction from each face's left to its right, by its landmarks, as in `Face.angle`."""
    across = found["landmarks"] @ np.array([-1 + 1j, 1 + 1j, 0, -1 - 1j, 1 - 1j], np.complex64)
    return across / abs(across)


def _left_to_right(found: np.ndarray) -> np.ndarray:
    return found[np.argsort(found["centre"].real, kind="stable")]


def _columns(found: np.ndarray, x: np.ndarray, radii: np.ndarray) -> list[slice]:
    """Which of them lie within each radius of each x, so that no one is compared with everyone."""
    starts, ends = np.searchsorted(found["centre"].real, [x - radii, x + radii]).tolist()
    return list(map(slice, starts, ends))
