"""Finds faces, down to about ten pixels across."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf
from PIL import Image
from scipy.spatial import KDTree

from keras_gln.faces import cascade
from keras_gln.faces.face import Face
from keras_gln.media.pictures import to_picture
from keras_gln.media.pixels import to_8_bits

SMALLEST_FACE = 11.0
PYRAMID_STEP = 0.709
PROPOSAL_THRESHOLD = 0.7
# A tiny face is blurry to the networks, and scores low. So thresholds rise between these sides.
THRESHOLD_SIDES = (14, 30)
THRESHOLDS = {"rnet": (0.1, 0.6), "onet": (0.4, 0.8)}
LEAST_CONTRAST = 0.01  # the networks see faces in the noise of a black patch
BAND_PIXELS = 2**17  # a band's feature maps stay in the CPU's cache
BOXES_AT_ONCE = {"rnet": 128, "onet": 32}


def find_faces(pixels: np.ndarray, smallest: float = SMALLEST_FACE) -> list[Face]:
    """Each face once, the surest first, in grey or RGB floats."""
    picture = to_picture(to_8_bits(pixels))
    levels = list(_pyramid(picture, cascade.CELL / smallest))
    if not levels:
        return []
    edges = np.concatenate([_proposals(level) / _zoom(level, picture) for level in levels])
    finest = max(levels[0], picture, key=lambda level: level.width)
    zoom, searched = _zoom(finest, picture), tf.constant(np.atleast_3d(np.asarray(finest)))

    edges, scores, _ = _refined("rnet", searched, edges * zoom)
    edges = edges[tf.image.non_max_suppression(edges, scores, len(edges), 0.5).numpy()]
    edges, scores, landmarks = _refined("onet", searched, edges)
    edges, landmarks = edges / zoom, landmarks / zoom[:2]
    boxes = np.hstack([edges[:, :2], edges[:, 2:] - edges[:, :2]])
    faces = (Face(boxes[n], landmarks[n], float(scores[n])) for n in _distinct(boxes, scores))
    return [face for face in faces if _contrast(pixels, face.box) >= LEAST_CONTRAST]


def _pyramid(picture: Image.Image, zoom: float) -> Iterator[Image.Image]:
    level = picture
    while zoom * min(picture.size) >= cascade.CELL:
        size = round(zoom * picture.width), round(zoom * picture.height)
        level = level.resize(
            size, Image.Resampling.LANCZOS if zoom > 1 else Image.Resampling.HAMMING
        )
        yield level
        zoom *= PYRAMID_STEP


def _zoom(level: Image.Image, picture: Image.Image) -> np.ndarray:
    return np.tile(np.divide(level.size, picture.size, dtype=np.float32), 2)


def _proposals(level: Image.Image) -> np.ndarray:
    """The (left, top, right, bottom) edges of whatever might be a face of about one cell."""
    pixels = np.atleast_3d(np.asarray(level))
    overlap = cascade.CELL - cascade.STRIDE
    rows = cascade.STRIDE * max(32, BAND_PIXELS // level.width // cascade.STRIDE)
    found = []
    for top in range(0, level.height - cascade.CELL + 1, rows):
        band = pixels[top : top + rows + overlap]
        cells, offsets = map(np.asarray, cascade.proposer()(band, PROPOSAL_THRESHOLD))
        corners = cascade.STRIDE * cells[:, ::-1] + (0, top)
        found.append(np.hstack([corners, corners + cascade.CELL]) + cascade.CELL * offsets)
    return np.concatenate(found, dtype=np.float32)


def _refined(name: str, picture: tf.Tensor, edges: np.ndarray) -> tuple[np.ndarray, ...]:
    """The edges, scores and landmarks of the candidates that this network accepts."""
    sides = (edges[:, 2:] - edges[:, :2]).max(axis=1, keepdims=True)
    corners = (edges[:, :2] + edges[:, 2:] - sides) / 2
    squares = np.hstack([corners, corners + sides])
    # Each new batch size costs oneDNN time and memory, so there are only a few.
    size = min(BOXES_AT_ONCE[name], 1 << max(len(squares) - 1, 1).bit_length())
    padded = np.pad(squares, ((0, -len(squares) % size if len(squares) else size), (0, 0)))
    judged = [cascade.judge(name)(picture, batch) for batch in padded.reshape(-1, size, 4)]
    scores, outputs = (np.concatenate(part)[: len(squares)] for part in zip(*judged, strict=True))

    edges = squares + sides * outputs[:, :4]
    points = np.stack(np.split(outputs[:, 4:], 2, axis=1), axis=-1)
    landmarks = corners[:, None] + sides[:, None] * points
    thresholds = np.interp(sides[:, 0], THRESHOLD_SIDES, THRESHOLDS[name])
    kept = (scores >= thresholds) & (edges[:, 2:] > edges[:, :2]).all(axis=1)
    return edges[kept], scores[kept], landmarks[kept]


def _contrast(pixels: np.ndarray, box: np.ndarray) -> float:
    left, top, right, bottom = np.append(box[:2], box[:2] + box[2:]).round().clip(0).astype(int)
    inside = pixels[top:bottom, left:right]
    return float(inside.std(axis=(0, 1)).max()) if inside.size else 0


def _distinct(boxes: np.ndarray, scores: np.ndarray) -> list[int]:
    """Of boxes that hold each other's centres, either way round, only the surest stays."""
    centres = boxes[:, :2] + boxes[:, 2:] / 2
    held = KDTree(centres).query_ball_point(centres, boxes[:, 2:].min(axis=1) / 2, p=np.inf)
    kept: dict[int, None] = {}
    covered: set[int] = set()
    for index in np.argsort(-scores).tolist():
        if index not in covered and kept.keys().isdisjoint(held[index]):
            kept[index] = None
            covered.update(held[index])
    return list(kept)
