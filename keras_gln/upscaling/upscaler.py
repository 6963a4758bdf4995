"""Cropped heads in, larger heads out."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
from PIL import Image

from keras_gln.errors import InputError
from keras_gln.faces.heads import Head
from keras_gln.faces.resolution import detail_of
from keras_gln.media.source import Picture, Source
from keras_gln.runtime.local import Model
from keras_gln.spec import DEFAULT_SCALE, OUTPUT_SCALES, SCALES, check_scale
from keras_gln.threads import in_groups, in_parallel
from keras_gln.upscaling.choice import Choice, OpenEngine, local_engine
from keras_gln.upscaling.crops import GROUP_PIXELS
from keras_gln.upscaling.drawing import Drawing, draw
from keras_gln.upscaling.result import Redrawn, Result

MAX_HEAD = 2048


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
        self._open_local = partial(local_engine, device=device)
        self._choice = Choice(model, fast, strength, open_engine or self._open_local)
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
        groups = in_groups(sources, lambda source: source.colour[..., 0].size, GROUP_PIXELS)
        for results in in_parallel(self._whole_heads, groups):
            yield from results

    def clip(self, frames: Iterable[Source]) -> Iterator[Result]:
        """As `results`, for the frames of one video or animation, which are kept steady."""
        return self.results(frames)

    def _whole_heads(self, sources: Sequence[Source]) -> list[Result]:
        results, drawings = [], []
        for source in sources:
            height, width = source.colour.shape[:2]
            head = Head(width / 2, height / 2, source.side, detail=detail_of(source.colour))
            drawings.append(Drawing(source.colour, head, self.scale, self._choice))
            results.append(Result(source, self.scale, is_one_head=True))
            results[-1].faces.append(Redrawn(head, drawings[-1].chosen.name))
        for result, colour in zip(results, draw(drawings), strict=True):
            result.paint(colour)
        return results
