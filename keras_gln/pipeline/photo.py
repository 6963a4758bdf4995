"""Whole photos: a general network enlarges everything, and a face network redraws small heads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby, product
from pathlib import Path
from typing import Any

import keras
import numpy as np
from PIL import Image

from keras_gln.errors import InputError
from keras_gln.geometry import MAX_RESULT_PIXELS
from keras_gln.pipeline.engine import Engine, local_engine
from keras_gln.pipeline.heads import Box, Head
from keras_gln.pipeline.pixels import feather
from keras_gln.pipeline.source import Picture, Result, Source
from keras_gln.pipeline.tracking import Tracker
from keras_gln.pipeline.upscaler import Upscaler
from keras_gln.pipeline.windows import enlarge_each
from keras_gln.presets.cards import GENERAL_PRESET

TILE = 192
TILES_AT_ONCE = 3  # one's serial steps overlap another's network

SURE_CROP = 36  # a picture of up to this side fits about one window, wherever its face is
TIGHT_CROP = 72  # up to this side, it is taken as one head if no face is found
CROP_ASPECT = 1.6

# In units of a model's input size.
ONE_WINDOW = 1.25  # a head up to this size has all of its face within one window
LARGEST_HEAD = 2.25  # past this, a window sees too little of it to beat the general network


class PhotoUpscaler(Upscaler):
    """Upscales whole photos. It takes the arguments of `Upscaler`, and these.

    Args:
        boxes: Faces to add to those that are found, each as (left, top, width, height).
        on_progress: Called with the share of the present photo that is done.
    """

    def __init__(
        self,
        *arguments: Any,
        boxes: Iterable[Box] = (),
        on_progress: Callable[[float], object] = lambda share: None,
        **options: Any,
    ) -> None:
        self._given = [Head.around(_checked(box)) for box in boxes]
        self._on_progress = on_progress
        super().__init__(*arguments, **options)

    def check_size(self, width: int, height: int) -> None:
        limit = MAX_RESULT_PIXELS / self.scale**2
        if width * height > limit:
            raise InputError(
                f"{width}x{height} is too large; at x{self.scale} "
                f"the limit is {limit / 1e6:g} megapixels"
            )

    def results(self, sources: Iterable[Source]) -> Iterator[Result]:
        for is_crop, alike in groupby(sources, lambda source: self._is_crop(source, SURE_CROP)):
            upscale_all = super().results if is_crop else partial(map, self._photo)
            yield from upscale_all(alike)

    def clip(self) -> Callable[[Source], Result]:
        tracker = Tracker()

        def upscale_frame(frame: Source) -> Result:
            if self._is_crop(frame, TIGHT_CROP):
                return self._one_head(frame)
            return self._compose(frame, tracker.follow(self._find_heads(frame)), lambda share: None)

        return upscale_frame

    def _photo(self, source: Source) -> Result:
        heads = self._find_heads(source)
        if not heads and self._is_crop(source, TIGHT_CROP):
            return self._one_head(source)
        return self._compose(source, heads, self._on_progress)

    def _one_head(self, source: Source) -> Result:
        return next(super().results([source]))

    def _is_crop(self, source: Source, largest: int) -> bool:
        is_squarish = source.side <= CROP_ASPECT * min(source.colour.shape[:2])
        return source.side <= largest and is_squarish and not self._given

    def _find_heads(self, source: Source) -> list[Head]:
        from keras_gln.pipeline.detection import find_faces  # cropped heads start sooner without it

        height, width = source.colour.shape[:2]
        if not all(0 <= head.x < width and 0 <= head.y < height for head in self._given):
            raise InputError(f"a box lies outside the picture, which is {width}x{height}")
        found = (Head.around(face.box.tolist()) for face in find_faces(source.colour))
        return self._given + [head for head in found if not any(map(head.overlaps, self._given))]

    def _compose(
        self, source: Source, heads: Sequence[Head], on_progress: Callable[[float], object]
    ) -> Result:
        result = Result(source, self.scale, heads)
        if self._named and self._named.size is None:
            _paint_tiles(result, self._named, on_progress)
        else:
            _paint_tiles(result, local_engine(GENERAL_PRESET), on_progress)
            _paint_heads(result, self._engine_for)
        return result


def upscale(
    picture: Picture,
    scale: int | None = None,
    *,
    aligned: bool = False,
    model: str | Path | keras.Model | None = None,
    strength: float = 0.0,
    boxes: Sequence[Box] = (),
    keep_metadata: bool = False,
) -> Image.Image | np.ndarray:
    """Make a photo `scale` times as large, with the small faces in it restored.

    Args:
        picture: A path, a PIL image, or a grey or RGB array with optional alpha. An array holds
            uint8, uint16, or floats in [0, 1].
        scale: 4 or 8. By default the model's, or else 4.
        aligned: Says that the picture is one cropped head, so that no faces are looked for.
        model: A preset, a `.keras` file or a Keras model.
        strength: From 0, the most faithful, to 1, the sharpest.
        boxes: Faces to add to those that are found, each as (left, top, width, height).
        keep_metadata: Copy the picture's EXIF data, location included, to `info["exif"]`.

    Returns:
        An array of the same type if given an array, and otherwise a PIL image.
    """
    options: dict[str, Any] = {"strength": strength, "keep_metadata": keep_metadata}
    if not aligned:
        return PhotoUpscaler(scale, model, boxes=boxes, **options)(picture)
    if len(boxes):
        raise InputError("an aligned picture is one head, so it takes no boxes")
    return Upscaler(scale, model, **options)(picture)


def _paint_tiles(result: Result, engine: Engine, on_progress: Callable[[float], object]) -> None:
    colour, scale, margin = result.source.colour, result.scale, engine.context
    side = max(TILE, 8 * margin)

    def paint(corner: tuple[int, int]) -> None:
        top, left = corner
        above, before = min(top, margin), min(left, margin)
        tile = colour[top - above : top + side + margin, left - before : left + side + margin]
        (enlarged,) = enlarge_each([(tile, engine)], scale)
        enlarged = enlarged[scale * above :, scale * before :]
        result.paint(enlarged[: scale * side, : scale * side], top, left)

    corners = list(product(*(range(0, length, side) for length in colour.shape[:2])))
    with ThreadPoolExecutor(TILES_AT_ONCE) as pool:
        for done, _ in enumerate(pool.map(paint, corners), start=1):
            on_progress(done / len(corners))


def _paint_heads(result: Result, engine_for: Callable[[float], Engine]) -> None:
    """Each head keeps its own pixel grid, so none is resampled or moved."""
    colour, scale = result.source.colour, result.scale
    chosen = []
    for head in result.heads[::-1]:  # the surest ends up on top
        engine = engine_for(head.side)
        assert engine.size
        if head.side <= LARGEST_HEAD * engine.size:
            side = engine.size if head.side <= ONE_WINDOW * engine.size else round(0.9 * head.side)
            chosen.append((head, head.window(side, colour.shape), engine))
    crops = ((colour[window], engine) for _, window, engine in chosen)
    for (head, window, _), enlarged in zip(chosen, enlarge_each(crops, scale), strict=True):
        # An edge of the picture is no seam, so a head that reaches one does not fade there.
        fading = [
            (span.start > 0, span.stop < length)
            for span, length in zip(window, colour.shape, strict=False)
        ]
        weight = head.weight * feather(enlarged.shape[:2], len(enlarged) / 8, fading)
        result.paint(enlarged, window[0].start, window[1].start, weight)


def _checked(box: Box) -> Box:
    if np.shape(box) != (4,) or not np.isfinite(box).all() or min(box[2:]) <= 0:
        raise InputError(f"a box is (left, top, width, height), with a positive size, not {box!r}")
    return box
