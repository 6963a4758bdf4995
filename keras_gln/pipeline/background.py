"""Enlarges a whole picture with one model, tile by tile."""

from collections.abc import Callable

import numpy as np

from keras_gln.media.pixels import resize_channels
from keras_gln.pipeline.crops import enlarge_together
from keras_gln.pipeline.result import Result
from keras_gln.pipeline.tiling import Tile, tiles
from keras_gln.runtime.engine import Engine
from keras_gln.threads import in_parallel

Progress = Callable[[float], object]  # takes the share of some work that is done


def no_progress(share: float) -> None:
    """Nobody is watching."""


def paint_background(result: Result, engine: Engine, on_progress: Progress = no_progress) -> None:
    def enlarge(tile: Tile) -> np.ndarray:
        small = tile.cut(result.source.colour)
        (enlarged,) = enlarge_together([(small, engine)])
        height, width = (result.scale * length for length in small.shape[:2])
        if result.values.dtype == np.uint8:  # Pillow resizes these several times as fast
            return resize_channels(result.stored(enlarged), height, width)
        return result.stored(resize_channels(enlarged, height, width))

    all_tiles = tiles(result.source.colour.shape, engine.spec)
    for number, enlarged in enumerate(in_parallel(enlarge, all_tiles)):
        all_tiles[number].lay(result.colour, enlarged, result.scale)
        on_progress((number + 1) / len(all_tiles))


def copy_background(result: Result, rows: int = 256) -> None:
    """At scale 1. In bands, to spare copies of a large picture."""
    for top in range(0, len(result.colour), rows):
        result.paint(result.colour[top : top + rows], result.source.colour[top : top + rows])
