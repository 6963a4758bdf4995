"""Background: the whole picture through one model, tile by tile."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from keras_gln.faces.heads import Window
from keras_gln.faces.reduction import reduce
from keras_gln.media.pixels import blend, resize_channels
from keras_gln.media.source import Source
from keras_gln.pipeline.composite import BAND_ROWS, Canvas
from keras_gln.pipeline.enhance import enlarge_together
from keras_gln.pipeline.scene import Progress, no_progress
from keras_gln.pipeline.tiling import Tile, tiles
from keras_gln.runtime.engine import Engine
from keras_gln.spec import Spec
from keras_gln.threads import in_parallel

LONGEST_TILE, SHORTEST_WINDOW = 2048, 48  # in pixels of the result, and of the model's input
SHARP_PART_TILES = Spec(scale=1, channels=3, window=96, margin=4, multiple=4)

Background = Callable[[Canvas, Source, Engine | None, Progress, Sequence[Window]], None]


def reduced(source: Source, factor: float | None) -> Source:
    return replace(source, colour=reduce(source.colour, factor)) if factor else source


def enlarge_background(
    canvas: Canvas,
    source: Source,
    engine: Engine | None,
    on_progress: Progress,
    hidden: Sequence[Window] = (),
) -> None:
    """Fills the canvas from a source of any size.

    Args:
        engine: With none, the canvas is as large as the source, and gets a copy.
        hidden: Parts of the picture that heads will cover. A tile within one is left black.
    """
    if engine is None:
        for top in range(0, len(canvas.colour), BAND_ROWS):
            band = slice(top, top + BAND_ROWS)
            canvas.colour[band] = canvas.quantised(source.colour[band])
        return
    down, across = map(Fraction, canvas.colour.shape[:2], source.colour.shape[:2])

    def enlarge(tile: Tile) -> tuple[Tile, np.ndarray]:
        place = tile.scaled(down, across)
        height, width = place.cut(canvas.colour).shape[:2]
        if any(_is_within(place, window, canvas.scale) for window in hidden):
            return place, np.zeros((height, width, 1), canvas.values.dtype)
        (enlarged,) = enlarge_together([(tile.cut(source.colour), engine)])
        box = None
        if down.denominator > 1 or across.denominator > 1:  # the tile's edges fall within pixels
            top, bottom = _edges(place.rows.given, tile.rows.given, down, engine.spec.scale)
            left, right = _edges(place.columns.given, tile.columns.given, across, engine.spec.scale)
            box = left, top, right, bottom
        fit = height, width, box, canvas.resampler
        if canvas.values.dtype == np.uint8:  # Pillow resizes these several times as fast
            return place, resize_channels(canvas.quantised(enlarged), *fit)
        return place, canvas.quantised(resize_channels(enlarged, *fit))

    all_tiles = tiles(source.colour.shape, _limited(engine.spec, down))
    for done, (place, enlarged) in enumerate(in_parallel(enlarge, all_tiles), start=1):
        place.lay(canvas.colour, enlarged)
        on_progress(done / len(all_tiles))


def keep_sharp_parts(
    canvas: Canvas, source: Source, parts: np.ndarray, engine: Engine | None
) -> None:
    """Where a reduced picture lost detail, puts back what it gives without being reduced."""
    scale = Fraction(canvas.scale)
    down, across = np.divide(parts.shape[:2], source.colour.shape[:2])
    for tile in tiles(source.colour.shape, SHARP_PART_TILES):
        rows, columns = tile.rows.given, tile.columns.given
        box = across * columns.start, down * rows.start, across * columns.stop, down * rows.stop
        box = *box[:2], min(box[2], parts.shape[1]), min(box[3], parts.shape[0])
        if not parts[int(box[1]) : int(box[3]) + 1, int(box[0]) : int(box[2]) + 1].any():
            continue
        part = replace(source, colour=tile.cut(source.colour), alpha=source.alpha[..., :0])
        enlarge_background(enlarged := Canvas(part, canvas.scale), part, engine, no_progress)
        under = canvas.showing((rows, columns))
        mask = resize_channels(parts, len(under), under.shape[1], box).clip(0, 1)
        tile.scaled(scale, scale).lay(canvas.colour, blend(under, enlarged.colour, mask))


def _limited(spec: Spec, ratio: Fraction) -> Spec:
    """With smaller windows, if what each became on the canvas would take much memory."""
    window = spec.legal(max(SHORTEST_WINDOW, 4 * spec.margin, int(LONGEST_TILE / ratio)))
    return replace(spec, window=min(spec.window, window))


def _edges(place: slice, tile: slice, ratio: Fraction, scale: int) -> list[float]:
    """Where a tile's place on the canvas starts and ends, in pixels of the model's output."""
    return [float(scale * (edge / ratio - tile.start)) for edge in (place.start, place.stop)]


def _is_within(place: Tile, window: Window, scale: int) -> bool:
    return all(
        scale * outer.start <= span.given.start + span.kept.start
        and span.given.start + span.kept.stop <= scale * outer.stop
        for span, outer in zip((place.rows, place.columns), window, strict=True)
    )
