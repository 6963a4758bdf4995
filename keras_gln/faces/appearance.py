"""What a face looks like in a few pixels: enough to find it again a moment later."""

import cv2
import numpy as np

from keras_gln.faces.tracks import GLIMPSE
from keras_gln.media.motion import blurred, grey_levels, resized
from keras_gln.media.pixels import luma

TEMPLATE = 20  # pixels a side
REACH = 14  # of those pixels; how far from where it is expected a face is looked for
DISTANCE_COST = 0.2  # in likeness, at that reach, so that a neighbour's face is not preferred
FAINT = (2 / 255) ** 2
DETAIL_SIDE = 48

_steps = np.arange(-REACH, REACH + 1, dtype=np.float32) / REACH
_DISTANCE_COSTS = DISTANCE_COST * (_steps**2 + _steps[:, None] ** 2)


def centre(box: np.ndarray) -> np.ndarray:
    return box[:2] + box[2:] / 2


def template(pixels: np.ndarray, box: np.ndarray) -> np.ndarray:
    return _patch(pixels, centre(box), box[2:], TEMPLATE)


def bust(pixels: np.ndarray, box: np.ndarray) -> np.ndarray:
    """With hair and shoulders, which tell small figures apart better than their faces do."""
    return _patch(pixels, centre(box) + box[2:] * (0, 0.4), box[2:] * (1.2, 2.4), TEMPLATE // 2)


def likeness(first: np.ndarray, second: np.ndarray) -> float:
    """A correlation, up to 1, that also falls as their colours and contrasts differ."""
    means = first.mean((0, 1)), second.mean((0, 1))
    first, second = first - means[0], second - means[1]
    spread = np.mean(first**2 + second**2) + np.mean((means[0] - means[1]) ** 2)
    return float(2 * np.mean(first * second) / (spread + FAINT))


def find_again(wanted: np.ndarray, pixels: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, float]:
    """The box near this one that best matches a template, and its likeness."""
    side = TEMPLATE + 2 * REACH
    around = _patch(pixels, centre(box), box[2:] * side / TEMPLATE, side)
    matches = cv2.matchTemplate(around, wanted, cv2.TM_CCOEFF_NORMED) - _DISTANCE_COSTS
    row, column = np.unravel_index(matches.argmax(), matches.shape)
    steps = np.array([_peak(matches[row], int(column)), _peak(matches[:, column], int(row))])
    found = np.append(box[:2] + (steps - REACH) * box[2:] / TEMPLATE, box[2:])
    return found, likeness(wanted, template(pixels, found))


def detail_and_glimpse(pixels: np.ndarray, box: np.ndarray) -> tuple[float, np.ndarray]:
    """Blur and smallness lower its detail. Noise, or one sharp edge in front, adds little."""
    plane = luma(_patch(pixels, centre(box), 0.8 * box[2:], DETAIL_SIDE))
    detail = float(np.median(np.abs(blurred(plane, 1) - blurred(plane, 2))))
    return detail, grey_levels(plane, GLIMPSE, GLIMPSE)


def _peak(values: np.ndarray, index: int) -> float:
    """Between samples, by the parabola through the highest and its neighbours."""
    if index in (0, len(values) - 1):
        return index
    before, highest, after = values[index - 1 : index + 2].tolist()
    return index + (after - before) / (2 * (2 * highest - before - after) + 1e-9)


def _patch(pixels: np.ndarray, middle: np.ndarray, size: np.ndarray, side: int) -> np.ndarray:
    """RGB, `side` pixels square. The picture's edges go on for ever."""
    oversampling = int(np.clip(np.ceil(size.max() / side), 1, 4))
    step = size / (side * oversampling)
    first = middle - size / 2 + step / 2 - 0.5
    samples = cv2.warpAffine(
        pixels,
        np.column_stack([np.diag(step), first]),
        (side * oversampling,) * 2,
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    patch = resized(samples, side, side)
    return patch.repeat(3 // patch.shape[-1], axis=-1)
