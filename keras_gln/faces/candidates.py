"""What might be faces, as one structured array. Places are complex numbers, x + iy."""

from collections.abc import Iterable

import numpy as np

CANDIDATE = np.dtype(
    [
        ("centre", np.complex64),
        ("across", np.complex64),  # the direction of the box's top edge, of length 1
        ("width", np.float32),
        ("height", np.float32),
        ("score", np.float32),
        ("landmarks", np.complex64, 5),
    ]
)


def joined(parts: Iterable[np.ndarray]) -> np.ndarray:
    return np.frombuffer(bytearray().join(part.tobytes() for part in parts), CANDIDATE)


def judged(centres: np.ndarray, tops: np.ndarray | complex, outputs: np.ndarray) -> np.ndarray:
    """What a network made of some squares. Each of `tops` runs along a square's top edge."""
    left, top, right, bottom = outputs.T[:4]
    found = np.zeros(len(outputs), CANDIDATE)
    found["centre"] = centres + tops * (left + right + 1j * (top + bottom)) / 2
    found["across"] = tops / abs(tops)
    found["width"] = abs(tops) * (1 + right - left)
    found["height"] = abs(tops) * (1 + bottom - top)
    found["score"] = (1 + np.tanh(outputs[:, -1] / 2)) / 2
    if outputs.shape[1] > 5:
        points = outputs.T[4:9] + 1j * outputs.T[9:14] - (0.5 + 0.5j)
        found["landmarks"] = (centres + tops * points).T
    return found


def sides(found: np.ndarray) -> np.ndarray:
    return np.maximum(found["width"], found["height"])


def distinct(found: np.ndarray, reach: float, ratio: float = np.inf) -> np.ndarray:
    """The surest first, without those that are near a surer one.

    Args:
        reach: How near that is, as a share of either one's shorter side.
        ratio: Two that differ in size by more than this are never near.
    """
    found = found[np.argsort(found["centre"].real, kind="stable")]
    x, y = found["centre"].real.copy(), found["centre"].imag.copy()
    radii = reach * np.minimum(found["width"], found["height"])
    starts, ends = np.searchsorted(x, [x - radii, x + radii]).tolist()
    is_kept, is_covered = np.zeros((2, len(found)), bool)
    order = np.argsort(-found["score"], kind="stable")
    for index in order.tolist():
        if is_covered[index]:
            continue
        column, radius = slice(starts[index], ends[index]), radii[index]
        near = np.abs(y[column] - y[index]) < radius
        near &= (radii[column] < radius * ratio) & (radii[column] > radius / ratio)
        if not (near & is_kept[column]).any():
            is_kept[index] = True
            is_covered[column] |= near
    return found[order[is_kept[order]]]
