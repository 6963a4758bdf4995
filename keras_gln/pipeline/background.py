"""Background: the whole picture through one model, tile by tile."""

from collections.abc import Callable

import numpy as np

from keras_gln.media.pixels import resize_channels
from keras_gln.media.source import Source
from keras_gln.pipeline.composite import BAND_ROWS, Canvas
from keras_gln.pipeline.enhance import enlarge_together
from keras_gln.pipeline.scene import Progress
from keras_gln.pipeline.tiling import Tile, tiles
from keras_gln.runtime.engine import Engine
from keras_gln.threads import in_parallel

Background = Callable[[Canvas, Source, Engine | None, Progress], None]


def enlarge_background(
    canvas: Canvas, source: Source, engine: Engine | None, on_progress: Progress
) -> None:
    """Fills all of the canvas. With no engine, it is as large as the source, and gets a copy."""
    if engine is None:
        for top in range(0, len(canvas.colour), BAND_ROWS):
            band = slice(top, top + BAND_ROWS)
            canvas.colour[band] = canvas.quantised(source.colour[band])
        return

    def enlarge(tile: Tile) -> np.ndarray:
        low_res = tile.cut(source.colour)
        (enlarged,) = enlarge_together([(low_res, engine)])
        height, width = (canvas.scale * length for length in low_res.shape[:2])
        if canvas.values.dtype == np.uint8:  # Pillow resizes these several times as fast
            return resize_channels(canvas.quantised(enlarged), height, width)
        return canvas.quantised(resize_channels(enlarged, height, width))

    all_tiles = tiles(source.colour.shape, engine.spec)
    for number, enlarged in enumerate(in_parallel(enlarge, all_tiles)):
        all_tiles[number].lay(canvas.colour, enlarged, canvas.scale)
        on_progress((number + 1) / len(all_tiles))
