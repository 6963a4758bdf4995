"""Which of a track's frames shows most of the face."""

import numpy as np


def best_frame(records: np.ndarray) -> int:
    return int(records["frame"][np.argmax(records["detail"] * records["likeness"])])
