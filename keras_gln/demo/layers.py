"""The pictures that the page compares.

They are stored raw, and the page asks for the part that it shows. So a result of any size opens at
once, and still zooms to its real pixels.
"""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keras_gln.errors import InputError
from keras_gln.media.atomic import atomic_path
from keras_gln.media.pictures import shallow, to_picture
from keras_gln.media.pixels import BICUBIC, to_8_bits
from keras_gln.media.source import Source
from keras_gln.media.writing import on_white, save_picture
from keras_gln.pipeline.background import enlarge_background
from keras_gln.pipeline.composite import Canvas
from keras_gln.pipeline.scene import Progress, Restoration
from keras_gln.runtime.engine import Engine

LONGEST_VIEW = 8192


def save_layers(folder: Path, results: Mapping[str, Restoration]) -> list[str]:
    """Store the results of one source, and that source as "before". Returns the layers' names."""
    source = next(iter(results.values())).scene.source
    np.save(folder / "before", to_8_bits(np.dstack([source.colour, source.alpha])))
    for name, result in results.items():
        np.save(folder / name, shallow(result.values))
    return ["before", *results]


def cached_background(
    folder: Path, canvas: Canvas, source: Source, engine: Engine | None, on_progress: Progress
) -> None:
    """For the one photo in `folder`. It is most of the work, and depends only on the scale."""
    cache = folder / f"background-x{canvas.scale}.npy"
    if cache.exists():
        canvas.colour[...] = np.load(cache, "r")
        return
    enlarge_background(canvas, source, engine, on_progress)
    for other in folder.glob("background-*"):
        other.unlink()
    with atomic_path(cache) as partial:
        np.save(partial, canvas.colour)


def view(layer: Path, box: Sequence[int], width: int, info: Mapping[str, Any]) -> bytes:
    """A PNG, `width` pixels wide, of the layer's part that shows this `box` of the source.

    Args:
        box: Left, top, right and bottom.
    """
    source, levels = (np.load(path, "r") for path in (layer.with_stem("before"), layer))
    left, top, right, bottom = box
    if not (0 <= left < right <= source.shape[1] and 0 <= top < bottom <= source.shape[0]):
        raise InputError("that box is not within the picture")
    if not 1 <= width <= LONGEST_VIEW:
        raise InputError(f"a view is 1 to {LONGEST_VIEW} pixels wide")
    height = min(max(1, round(width * (bottom - top) / (right - left))), LONGEST_VIEW)

    left, top, right, bottom = (edge * len(levels) // len(source) for edge in box)
    step = max(1, (right - left) // (3 * width))  # spares reading all of a huge result
    picture = to_picture(levels[top:bottom:step, left:right:step])
    if picture.has_transparency_data:  # or the layers would show through each other
        picture = on_white(picture)
    picture = picture.resize((width, height), BICUBIC, reducing_gap=1)
    file = io.BytesIO()
    save_picture(np.atleast_3d(np.asarray(picture)), file, ".png", info)
    return file.getvalue()
