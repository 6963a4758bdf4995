"""Whole photos: a general network enlarges everything, and a face network redraws the heads."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from keras_gln.errors import InputError
from keras_gln.faces.face import Face
from keras_gln.faces.heads import Head, Window
from keras_gln.faces.resolution import measured
from keras_gln.media.opening import MAX_PICTURE_PIXELS
from keras_gln.media.source import Source
from keras_gln.pipeline.background import Progress, no_progress, paint_background
from keras_gln.pipeline.choice import Choice
from keras_gln.pipeline.crops import GROUP_PIXELS
from keras_gln.pipeline.drawing import Drawing, is_coarse, is_left_alone, run_models
from keras_gln.pipeline.result import Result
from keras_gln.pipeline.upscaler import Upscaler
from keras_gln.spec import MAX_RESULT_PIXELS
from keras_gln.threads import in_groups, in_parallel, is_worker

Box = Sequence[float]  # of a face from forehead to chin: left, top, width and height, in pixels

SURE_CROP = 36  # a picture of up to this side is about one head, wherever its face is
TIGHT_CROP = 72  # up to this side, it is taken as one head if no face is found
CROP_ASPECT = 1.6

# A window's side, in heads. What lies around a coarse head is coarse too, and cheap to redraw.
WINDOW, COARSE_WINDOW = 1.25, 1.6


class PhotoUpscaler(Upscaler):
    """Upscales whole photos. It takes the arguments of `Upscaler`, and these.

    Args:
        boxes: Faces to add to those that are found, each a `Face` or (left, top, width, height).
        detect: If false, no faces are looked for, so only those in `boxes` are redrawn.
        on_progress: Called with the share of a large photo that is done, on the caller's thread.
    """

    def __init__(
        self,
        *arguments: Any,
        boxes: Iterable[Box | Face] = (),
        detect: bool = True,
        on_progress: Progress = no_progress,
        **options: Any,
    ) -> None:
        self._given = [Head.around(_checked(box)) for box in boxes]
        self._detect, self._on_progress = detect, on_progress
        super().__init__(*arguments, **options)

    def check_size(self, width: int, height: int) -> None:
        limit = min(MAX_PICTURE_PIXELS, MAX_RESULT_PIXELS / self.scale**2)
        if width * height > limit:
            raise InputError(
                f"{width}x{height} is too large; at x{self.scale} "
                f"the limit is {limit / 1e6:g} megapixels"
            )
        if not all(0 <= head.x < width and 0 <= head.y < height for head in self._given):
            raise InputError(f"a box lies outside the picture, which is {width}x{height}")

    def find_heads(self, source: Source) -> list[Head]:
        """The given ones, and then those that are found, each with its true resolution."""
        from keras_gln.faces.mtcnn.detection import (
            find_faces,  # cropped heads start sooner without it
        )

        found = map(Head.around, find_faces(source.colour) if self._detect else ())
        heads = self._given + [head for head in found if not any(map(head.overlaps, self._given))]
        return [measured(head, source.colour) for head in heads]

    def _upscale_together(self, sources: Sequence[Source]) -> list[Result]:
        results: list[Result] = []
        for is_crop, alike in groupby(sources, lambda source: self._is_crop(source, SURE_CROP)):
            some = list(alike)
            results += super()._upscale_together(some) if is_crop else map(self._photo, some)
        return results

    def _heads_in_frame(self, frame: Source) -> list[Head]:
        is_crop = self._is_crop(frame, TIGHT_CROP)
        return super()._heads_in_frame(frame) if is_crop else self.find_heads(frame)

    def _draw_frame(self, frame: Source, heads: Sequence[Head], choice: Choice) -> Result:
        if self._is_crop(frame, TIGHT_CROP):
            return super()._draw_frame(frame, heads, choice)
        return self._compose(frame, heads, choice, no_progress)

    def _photo(self, source: Source) -> Result:
        heads = self.find_heads(source)
        if not heads and self._is_crop(source, TIGHT_CROP):
            return super()._upscale_together([source])[0]
        on_progress = no_progress if is_worker() else self._on_progress
        return self._compose(source, heads, self._choice, on_progress)

    def _is_crop(self, source: Source, largest: int) -> bool:
        is_squarish = source.side <= CROP_ASPECT * min(source.colour.shape[:2])
        return source.side <= largest and is_squarish and self._detect and not self._given

    def _compose(
        self, source: Source, heads: Sequence[Head], choice: Choice, on_progress: Progress
    ) -> Result:
        result, named = Result(source, self.scale), choice.named
        if named and not named.engine.spec.heads_only:
            paint_background(result, named.engine, on_progress)
            models = dict.fromkeys(heads, named.name)
        else:
            self.fill_background(result, lambda share: on_progress(share / (1 + bool(heads))))
            models = _paint_heads(result, heads, choice, lambda share: on_progress((1 + share) / 2))
        for head in heads:
            result.note(head, models.get(head))
        return result


def _paint_heads(
    result: Result, heads: Sequence[Head], choice: Choice, on_progress: Progress
) -> dict[Head, str]:
    """Returns the model that drew each one."""

    def draw(some: Sequence[Head]) -> list[tuple[Drawing, np.ndarray]]:
        return run_models([Drawing(result, _window(head, result), head, choice) for head in some])

    # A large head's window may hold small ones, which need their own treatment and so go on top.
    wanted = [head for head in heads[::-1] if not is_left_alone(head, result.scale)]
    wanted.sort(key=lambda head: -head.side)
    models = {}
    for drawn in in_parallel(draw, in_groups(wanted, lambda head: head.side**2, GROUP_PIXELS)):
        for drawing, enlarged in drawn:
            drawing.paint(enlarged)
            models[drawing.head] = drawing.chosen.name
        on_progress(len(models) / len(wanted))
    return models


def _window(head: Head, result: Result) -> Window:
    """Its side suits every network, so that real surroundings take the place of padding."""
    side = head.side * (COARSE_WINDOW if is_coarse(head) else WINDOW)
    return head.window(4 * max(1, round(side / 4)), result.source.colour.shape)


def _checked(given: Box | Face) -> Face:
    try:
        face = given if isinstance(given, Face) else Face(np.asarray(given, float))
        is_box = face.box.shape == (4,) and np.isfinite(face.box).all() and face.box[2:].min() > 0
    except (TypeError, ValueError):
        is_box = False
    if not is_box:
        raise InputError(f"a box is (left, top, width, height), with a positive size, not {given}")
    if face.box[2:].min() < 1 or face.box.max() <= 1:
        raise InputError(
            f"the box {face.box.tolist()} is smaller than a pixel; give pixels, not fractions"
        )
    return face
