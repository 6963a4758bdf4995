"""Cropped heads in, larger heads out."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np
from PIL import Image

from keras_gln.errors import InputError
from keras_gln.faces.heads import Head
from keras_gln.faces.resolution import measured
from keras_gln.faces.tracking import Tracker
from keras_gln.media.source import Picture, Source
from keras_gln.pipeline.background import Progress, copy_background, no_progress, paint_background
from keras_gln.pipeline.choice import Choice, OpenEngine
from keras_gln.pipeline.crops import GROUP_PIXELS
from keras_gln.pipeline.drawing import Drawing, is_left_alone, run_models
from keras_gln.pipeline.result import Result
from keras_gln.pipeline.steadying import steadied
from keras_gln.runtime.local import Model
from keras_gln.spec import DEFAULT_SCALE, OUTPUT_SCALES, SCALES, check_scale
from keras_gln.threads import in_groups, in_parallel

MAX_HEAD = 2048
SMALL_PICTURE = 400_000  # pixels; several of these are worked on at once, one on each core


class Upscaler:
    """Upscales cropped heads, in batches.

    Args:
        scale: 1, 2, 4 or 8. By default the model's, or else 4.
        model: A preset, a `.keras` file or a Keras model. By default, each head goes to the preset
            that suits its size.
        open_engine: Finds the engine for a face model, in this process unless told otherwise.
        strength: From 0, the most faithful, to 1, the sharpest. It is 0.5 by default, and 0 with
            `model` or `fast`.
        fast: Use the `face` presets, and not the `large` ones.
        device: "cpu", or "gpu" to run the networks in TensorFlow on one.
        keep_metadata: Copy a picture's EXIF data, location included, to its result.
    """

    def __init__(
        self,
        scale: int | None = None,
        model: "Model | None" = None,
        open_engine: OpenEngine | None = None,
        *,
        strength: float | None = None,
        fast: bool = False,
        device: str = "cpu",
        keep_metadata: bool = False,
    ) -> None:
        if scale not in (None, *OUTPUT_SCALES):
            raise InputError(f"scale must be 1, 2, 4 or 8, not {scale!r}")
        self.keep_metadata = keep_metadata
        self._choice = Choice(model, fast, strength, device, open_engine)
        named = self._choice.named
        if named and scale in SCALES:
            check_scale(named.engine.spec.scale, scale, named.name)
        self.scale = int(scale or (named.engine.spec.scale if named else DEFAULT_SCALE))

    def __call__(self, picture: Picture) -> Image.Image | np.ndarray:
        (result,) = self.map([picture])
        return result

    def map(self, pictures: Iterable[Picture]) -> Iterator[Image.Image | np.ndarray]:
        """Upscale each picture, in order. Memory does not grow with their number."""
        return map(Result.picture, self.results(map(self.read, pictures)))

    def read(self, picture: Picture) -> Source:
        return Source.of(picture, self.check_size, self.keep_metadata)

    def check_size(self, width: int, height: int) -> None:
        if max(width, height) > MAX_HEAD:
            raise InputError(
                f"{width}x{height} is too large for one head; the limit is {MAX_HEAD} pixels a side"
            )

    def results(self, sources: Iterable[Source]) -> Iterator[Result]:
        """One for each source, in order. Sources are read a little ahead."""
        for is_small, alike in groupby(sources, _is_small):
            groups = in_groups(alike, _pixels, GROUP_PIXELS)
            for results in (in_parallel if is_small else map)(self._upscale_together, groups):
                yield from results

    def clip(self, frames: Iterable[Source]) -> Iterator[Result]:
        """As `results`, for the frames of one video or animation, which are kept steady."""
        choice, tracker = self._choice.for_clips(), Tracker()
        for is_small, alike in groupby(steadied(frames), _is_small):
            for_each = in_parallel if is_small else map
            seen = for_each(lambda frame: (frame, self._heads_in_frame(frame)), alike)
            tracked = ((frame, tracker.follow(heads)) for frame, heads in seen)
            yield from for_each(lambda each: self._draw_frame(each[0], each[1], choice), tracked)

    def _upscale_together(self, sources: Sequence[Source]) -> list[Result]:
        return self._draw_whole([(each, _whole_head(each)) for each in sources], self._choice)

    def _heads_in_frame(self, frame: Source) -> list[Head]:
        return [_whole_head(frame)]

    def _draw_frame(self, frame: Source, heads: Sequence[Head], choice: Choice) -> Result:
        return self._draw_whole([(frame, heads[0])], choice)[0]

    def _draw_whole(self, heads: Sequence[tuple[Source, Head]], choice: Choice) -> list[Result]:
        results, drawings = [], []
        for source, head in heads:
            result, drawing = Result(source, self.scale, is_one_head=True), None
            if not is_left_alone(head, self.scale):
                whole = head.window(source.side, source.colour.shape)
                drawings.append(drawing := Drawing(result, whole, head, choice))
            if drawing is None or drawing.sharp is not None:
                self.fill_background(result)
            result.note(head, drawing.chosen.name if drawing else None)
            results.append(result)
        for drawing, enlarged in run_models(drawings):
            drawing.paint(enlarged)
        return results

    def fill_background(self, result: Result, on_progress: Progress = no_progress) -> None:
        """Paints all of the result as if it had no heads. A subclass may reuse an earlier one."""
        if self.scale == 1:
            copy_background(result)
        else:
            paint_background(result, self._choice.general, on_progress)


def _whole_head(source: Source) -> Head:
    height, width = source.colour.shape[:2]
    return measured(Head(width / 2, height / 2, source.side), source.colour)


def _pixels(source: Source) -> int:
    return source.colour[..., 0].size


def _is_small(source: Source) -> bool:
    return _pixels(source) <= SMALL_PICTURE
