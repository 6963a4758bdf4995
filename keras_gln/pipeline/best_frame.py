"""Which of a track's frames shows most of the face.

A frame's merit is the logarithm of its face's detail, less a cost for each fault. So a cost of 0.7
is worth as much as half the detail.
"""

import numpy as np

LARGEST_USEFUL = 96  # pixels across a face
QUANTISER_COST, FINEST_QUANTISER = 0.06, 14  # for each step above that one
TURN_COST, ODDNESS_COST, UNLIKENESS_COST, DOUBT_COST = 3.0, 5.0, 2.5, 2.0
FRONTAL_NOSE, FRONTAL_SLACK = 0.55, 0.05  # its place from the eyes to the mouth, and its noise
USUAL_FRAMES = 20  # on either side, over which a face's usual look is taken
SLACK = 0.05  # in oddness and likeness, which speech and small turns stay within
NEIGHBOURS = 4  # frames on either side of the best one, which are fused into its still
LONELINESS_COST = 0.5  # with no neighbour, as where a face is about to be covered
NEIGHBOURS_SHARE = 0.3  # of a still's merit, against the frame's own


def best_record(records: np.ndarray) -> np.void:
    """Large, frontal, unblurred, uncovered and lightly compressed, among neighbours like it."""
    side = np.sqrt(records["box"][:, 2:].prod(axis=1)).clip(max=LARGEST_USEFUL)
    merits = (
        np.log(records["detail"] + 1e-4)
        + np.log(side) / 2
        - QUANTISER_COST * np.fmax(records["quantiser"], FINEST_QUANTISER)
        - TURN_COST * _turn(records)
        - ODDNESS_COST * _oddness(records["glimpse"])
        - UNLIKENESS_COST * (1 - records["likeness"] - SLACK).clip(0)
        - DOUBT_COST * np.nan_to_num(1 - records["score"])
    )
    numbers = records["frame"]
    starts = np.searchsorted(numbers, numbers - NEIGHBOURS)
    stops = np.searchsorted(numbers, numbers + NEIGHBOURS, "right")
    sums, counts = np.append(0, np.cumsum(merits)), stops - starts
    merits += NEIGHBOURS_SHARE * ((sums[stops] - sums[starts]) / counts - merits)
    merits -= LONELINESS_COST * (1 - counts / (2 * NEIGHBOURS + 1))
    return records[merits.argmax()]


def _oddness(glimpses: np.ndarray) -> np.ndarray:
    """1 less each one's correlation with the usual look, as while a hand passes over the face."""

    def normalised(rows: np.ndarray) -> np.ndarray:
        rows = rows - rows.mean(axis=-1, keepdims=True)
        return rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + 1e-6)

    looks, step = glimpses.reshape(len(glimpses), -1), USUAL_FRAMES // 4
    correlations = []
    for start in range(0, len(looks), step):
        around = normalised(looks[max(0, start - USUAL_FRAMES) : start + step + USUAL_FRAMES])
        usual = normalised(np.median(around, axis=0))
        correlations.append(normalised(looks[start : start + step]) @ usual)
    return (1 - np.concatenate(correlations) - SLACK).clip(0)


def _turn(records: np.ndarray) -> np.ndarray:
    """How far the nose is from a frontal face's, in lengths from the eyes to the mouth."""
    points = (records["landmarks"] * records["box"][:, None, 2:]) @ (1, 1j)
    eyes, nose, mouth = points[:, :2].mean(axis=1), points[:, 2], points[:, 3:].mean(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):  # a face that was given has no landmarks
        off = np.abs((nose - eyes) / (mouth - eyes) - FRONTAL_NOSE)
    return np.nan_to_num(off - FRONTAL_SLACK).clip(0, 1)
