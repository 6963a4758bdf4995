"""Draws one photo again and again, as its faces and its strength change."""

from pathlib import Path
from typing import Any

import numpy as np

from keras_gln.media.atomic import atomic_path
from keras_gln.pipeline.background import Progress, no_progress
from keras_gln.pipeline.photo import PhotoUpscaler
from keras_gln.pipeline.result import Result


class Redrawer(PhotoUpscaler):
    """For one photo alone. Its background is most of the work, and depends only on the scale.

    Args:
        folder: Where the latest background is kept.
    """

    def __init__(self, folder: Path, **options: Any) -> None:
        super().__init__(**options)
        self._kept = folder / f"background-x{self.scale}.npy"

    def fill_background(self, result: Result, on_progress: Progress = no_progress) -> None:
        if self._kept.exists():
            result.colour[...] = np.load(self._kept, "r")
            return
        super().fill_background(result, on_progress)
        for other in self._kept.parent.glob("background-*"):
            other.unlink()
        with atomic_path(self._kept) as partial:
            np.save(partial, result.colour)
