"""The three networks of MTCNN (Zhang et al., 2016), on LiteRT. They take RGB levels, as floats."""

from functools import cache
from pathlib import Path

import numpy as np

from keras_gln.runtime.litert import LiteNetwork

CELL, STRIDE = 12, 2  # P-net judges squares of this side, which lie this far apart
CROP_SIDES = {"rnet": 24, "onet": 48}


def graph_path(name: str) -> Path:
    return Path(__file__).parent / "files" / f"{name}.tflite"


def scan(sheet: np.ndarray) -> np.ndarray:
    """For each cell of a picture of even width: four shifts of its edges, then the log-odds."""
    return _network("pnet")(sheet.reshape(1, len(sheet), -1, 6))[0]


def judge(name: str, crops: np.ndarray) -> np.ndarray:
    """For each crop: four shifts of its edges, any landmarks' x and then y, and the log-odds."""
    return _network(name)(crops)


@cache
def _network(name: str) -> LiteNetwork:
    return LiteNetwork(graph_path(name).read_bytes())
