"""How much detail a head really has."""

import numpy as np


def detail_of(head: np.ndarray) -> float:
    return 1.0
