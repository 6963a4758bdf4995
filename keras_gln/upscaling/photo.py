"""Whole photos: a general network enlarges everything, and a face network redraws the heads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from PIL import Image

from keras_gln.errors import InputError
from keras_gln.faces.face import Face
from keras_gln.faces.heads import Head
from keras_gln.faces.tracking import Tracker
from keras_gln.media.pixels import feather, resize_channels
from keras_gln.media.source import Picture, Source
from keras_gln.presets.cards import GENERAL_PRESET
from keras_gln.runtime.engine import Engine
from keras_gln.runtime.local import Model
from keras_gln.spec import MAX_RESULT_PIXELS
from keras_gln.threads import in_parallel
from keras_gln.upscaling.crops import enlarge_together
from keras_gln.upscaling.drawing import Drawing, draw
from keras_gln.upscaling.result import Redrawn, Result
from keras_gln.upscaling.tiling import Tile, tiles
from keras_gln.upscaling.upscaler import Upscaler

Box = Sequence[float]  # of a face from forehead to chin: left, top, width and height, in pixels

MAX_PHOTO_PIXELS = 200_000_000
SURE_CROP = 36
TIGHT_CROP = 72
CROP_ASPECT = 1.6


class PhotoUpscaler(Upscaler):
    """Upscales whole photos. It takes the arguments of `Upscaler`, and these.

    Args:
        boxes: Faces to add to those that are found, each a `Face` or (left, top, width, height).
        detect: If false, no faces are looked for, so only those in `boxes` are redrawn.
        on_progress: Called with the share of a large photo that is done.
    """

    def __init__(
        self,
        *arguments: Any,
        boxes: Iterable[Box | Face] = (),
        detect: bool = True,
        on_progress: Callable[[float], object] = lambda share: None,
        **options: Any,
    ) -> None:
        self._given = [Head.around(_checked(box)) for box in boxes]
        self._detect, self._on_progress = detect, on_progress
        super().__init__(*arguments, **options)

    def check_size(self, width: int, height: int) -> None:
        limit = min(MAX_PHOTO_PIXELS, MAX_RESULT_PIXELS / self.scale**2)
        if width * height > limit:
            raise InputError(
                f"{width}x{height} is too large; at x{self.scale} "
                f"the limit is {limit / 1e6:g} megapixels"
            )
        if not all(0 <= head.x < width and 0 <= head.y < height for head in self._given):
            raise InputError(f"a box lies outside the picture, which is {width}x{height}")

    def results(self, sources: Iterable[Source]) -> Iterator[Result]:
        for is_crop, alike in groupby(sources, lambda source: self._is_crop(source, SURE_CROP)):
            upscale_all = super().results if is_crop else partial(map, self._photo)
            yield from upscale_all(alike)

    def clip(self, frames: Iterable[Source]) -> Iterator[Result]:
        tracker = Tracker()
        for frame in frames:
            if self._is_crop(frame, TIGHT_CROP):
                yield self._whole_heads([frame])[0]
            else:
                yield self._compose(frame, tracker.follow(self._find_heads(frame)))

    def _photo(self, source: Source) -> Result:
        heads = self._find_heads(source)
        if not heads and self._is_crop(source, TIGHT_CROP):
            return self._whole_heads([source])[0]
        return self._compose(source, heads)

    def _is_crop(self, source: Source, largest: int) -> bool:
        is_squarish = source.side <= CROP_ASPECT * min(source.colour.shape[:2])
        return source.side <= largest and is_squarish and self._detect and not self._given

    def _find_heads(self, source: Source) -> list[Head]:
        from keras_gln.faces.detection import find_faces  # cropped heads start sooner without it

        found = map(Head.around, find_faces(source.colour) if self._detect else ())
        return self._given + [head for head in found if not any(map(head.overlaps, self._given))]

    def _compose(self, source: Source, heads: Sequence[Head]) -> Result:
        result, named = Result(source, self.scale), self._choice.named
        if named and not named.engine.spec.heads_only:
            self._paint_tiles(result, named.engine)
            result.faces = [Redrawn(head, named.name) for head in heads]
            return result
        self._paint_tiles(result, self._open_local(GENERAL_PRESET))
        for head in heads[::-1]:
            window = head.window(max(1, round(head.side)), source.colour.shape)
            drawing = Drawing(source.colour[window], head, self.scale, self._choice)
            (enlarged,) = draw([drawing])
            weight = head.weight * feather(enlarged.shape[:2], len(enlarged) / 8)
            result.paint(enlarged, window[0].start, window[1].start, weight)
            result.faces.insert(0, Redrawn(head, drawing.chosen.name))
        return result

    def _paint_tiles(self, result: Result, engine: Engine) -> None:
        def enlarge(tile: Tile) -> np.ndarray:
            small = tile.cut(result.source.colour)
            (enlarged,) = enlarge_together([(small, engine)])
            shape = (self.scale * length for length in small.shape[:2])
            return result.stored(resize_channels(enlarged, *shape))

        all_tiles = tiles(result.source.colour.shape, engine.spec)
        for number, enlarged in enumerate(in_parallel(enlarge, all_tiles)):
            all_tiles[number].lay(result.colour, enlarged, self.scale)
            self._on_progress((number + 1) / len(all_tiles))


def upscale(
    picture: Picture,
    scale: int | None = None,
    *,
    aligned: bool = False,
    model: "Model | None" = None,
    boxes: Sequence[Box | Face] = (),
    **options: Any,
) -> Image.Image | np.ndarray:
    if not aligned:
        return PhotoUpscaler(scale, model, boxes=boxes, **options)(picture)
    if len(boxes):
        raise InputError("an aligned picture is one head, so it takes no boxes")
    return Upscaler(scale, model, **options)(picture)


def _checked(given: Box | Face) -> Face:
    face = given if isinstance(given, Face) else Face(np.asarray(given, float))
    if face.box.shape != (4,) or not np.isfinite(face.box).all() or face.box[2:].min() < 1:
        raise InputError("a box is (left, top, width, height) in pixels, with a positive size")
    return face
