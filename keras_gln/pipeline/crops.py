"""Fits crops of any size and colour to what a model takes, and undoes that on its results."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from keras_gln.errors import InputError
from keras_gln.media.pixels import is_grey, luma, resize_channels
from keras_gln.pipeline.tiling import tiles
from keras_gln.runtime.engine import BATCH_SIZE, Engine
from keras_gln.threads import in_groups, in_parallel

GROUP_PIXELS = BATCH_SIZE * 32**2

Crop = tuple[np.ndarray, Engine]


def enlarge_together(crops: Sequence[Crop]) -> list[np.ndarray]:
    """Each crop at its engine's scale, not yet clipped. One without colour comes back as luma."""
    fitted = [_Fitted(*crop) for crop in crops]
    alike: dict[tuple[Engine, tuple[int, ...]], list[np.ndarray]] = defaultdict(list)
    for each in fitted:
        alike[each.engine, each.windows[0].shape] += each.windows
    outputs = {key: _run(key[0], windows) for key, windows in alike.items()}
    return [each.joined(outputs[each.engine, each.windows[0].shape]) for each in fitted]


def _run(engine: Engine, windows: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    batches = in_groups(windows, lambda window: window[..., 0].size, GROUP_PIXELS)
    for results in in_parallel(lambda batch: engine(np.stack(batch)), batches):
        if not np.isfinite(results).all():
            raise InputError("the model gave NaN or infinite values, so its weights are damaged")
        yield from results


class _Fitted:
    """The windows that cover one crop. A crop too small or uneven for them is mirrored out."""

    def __init__(self, crop: np.ndarray, engine: Engine) -> None:
        self.engine, spec = engine, engine.spec
        self._crop = crop = crop[..., :1] if is_grey(crop) else crop
        given = luma(crop) if spec.channels == 1 else crop.repeat(3 // crop.shape[-1], axis=-1)
        missing = [max(0, spec.legal(length) - length) for length in crop.shape[:2]]
        self._padding = [(pixels // 2, pixels - pixels // 2) for pixels in missing]
        self._padded = (
            np.pad(given, [*self._padding, (0, 0)], "symmetric") if any(missing) else given
        )
        self._tiles = tiles(self._padded.shape, spec) if max(crop.shape[:2]) > spec.window else []
        self.windows = [tile.cut(self._padded) for tile in self._tiles] or [self._padded]

    def joined(self, outputs: Iterator[np.ndarray]) -> np.ndarray:
        scale = self.engine.spec.scale
        if self._tiles:
            height, width, channels = self._padded.shape
            canvas = np.empty((scale * height, scale * width, channels), np.float32)
            for tile in self._tiles:
                tile.lay(canvas, next(outputs), scale)
        else:
            canvas = next(outputs)
        top, left = (scale * before for before, _ in self._padding)
        height, width = (scale * length for length in self._crop.shape[:2])
        return self._in_crops_colours(canvas[top : top + height, left : left + width])

    def _in_crops_colours(self, enlarged: np.ndarray) -> np.ndarray:
        if self._crop.shape[-1] == 1:
            return luma(enlarged)
        if enlarged.shape[-1] == 3:
            return enlarged
        # Section 4.4 of the first paper: chroma, which is what luma leaves over, goes by bicubic.
        return enlarged + resize_channels(self._crop - luma(self._crop), *enlarged.shape[:2])
