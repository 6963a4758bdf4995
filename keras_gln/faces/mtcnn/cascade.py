"""The detector's networks, on LiteRT. They take RGB levels, as floats.

P-net, R-net and O-net are MTCNN's (Zhang et al., 2016), and know only upright faces. The rotation
proposal network is this project's: it does P-net's job at any angle, and says which way is up.
"""

from functools import cache
from pathlib import Path

import numpy as np

from keras_gln.runtime.litert import LiteNetwork

SIDES = {"pnet": 12, "rotation": 16, "rnet": 24, "onet": 48}  # of the square that each one judges
STRIDES = {"pnet": 2, "rotation": 4}  # between those squares, for the two that scan


def graph_path(name: str) -> Path:
    return Path(__file__).parent / "files" / f"{name}.tflite"


def scan(name: str, sheet: np.ndarray) -> np.ndarray:
    """A map of the outputs for each square of a picture, whose pixels are read in pairs."""
    return _network(name)(sheet.reshape(1, len(sheet), -1, 6))[0]


def judge(name: str, crops: np.ndarray) -> np.ndarray:
    return _network(name)(crops)


@cache
def _network(name: str) -> LiteNetwork:
    return LiteNetwork(graph_path(name).read_bytes())
