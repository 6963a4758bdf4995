"""A preset under an export's signatures, with no export and no TensorFlow."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from keras_gln.media.pixels import area, from_levels, resize_channels, to_8_bits
from keras_gln.media.png import save_png
from keras_gln.pipeline.enhance import BATCH_PIXELS, enlarge_together
from keras_gln.runtime.engine import Engine
from keras_gln.runtime.grpc import PRESET_MARK, SPEC_SIGNATURE
from keras_gln.serve.admission import Call, Tensors
from keras_gln.serve.contract import decoded, network_signatures, result_pixels, spec_text, strings
from keras_gln.threads import in_groups, in_parallel


class PresetServable:
    options: Sequence[str] = ()

    def __init__(self, engine: Engine, is_preset: bool = True) -> None:
        self._engine, self._spec = engine, replace(engine.spec, channels=3)
        self.signatures = network_signatures(self._spec)
        if is_preset:  # and not an export on a backend
            self.signatures[SPEC_SIGNATURE].outputs[spec_text(self._spec)].name = PRESET_MARK

    def predict(self, signature: str, inputs: Tensors, call: Call) -> Tensors:
        if signature == SPEC_SIGNATURE:
            text = spec_text(self._spec)
            return {text: strings([text.encode()])}
        engine = CancellableEngine(self._engine, call)
        answer = {"serving_default": _pixels, "raw": _raw, "encoded": _encoded}[signature]
        pixels, (batch,) = result_pixels(inputs, self._spec), inputs.values()
        return call.run(sum(pixels), lambda: answer(engine, batch))


class CancellableEngine:
    def __init__(self, engine: Engine, call: Call) -> None:
        self.spec, self.components = engine.spec, engine.components
        self._engine, self._call = engine, call

    def __call__(self, low_res: np.ndarray) -> np.ndarray:
        self._call.check()
        return self._engine(low_res)


def _pixels(engine: Engine, images: np.ndarray) -> Tensors:
    return {"upscaled": np.stack(list(_enlarged(engine, list(from_levels(images)))))}


def _raw(engine: Engine, images: np.ndarray) -> Tensors:
    results = _enlarged(engine, list(from_levels(images)))
    return {"upscaled_bytes": strings([levels.tobytes() for levels in results])}


def _encoded(engine: Engine, images: np.ndarray) -> Tensors:
    sources, files = list(decoded(list(images))), []
    results = _enlarged(engine, [source.colour for source in sources])
    for source, levels in zip(sources, results, strict=True):
        if (source.alpha < 1).any():
            alpha = to_8_bits(resize_channels(source.alpha, *levels.shape[:2]))
            levels = np.dstack([levels, alpha])
        save_png(levels, file := io.BytesIO(), {})
        files.append(file.getvalue())
    return {"upscaled_bytes": strings(files)}


def _enlarged(engine: Engine, pictures: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """As RGB levels."""

    def enlarge(batch: Sequence[np.ndarray]) -> list[np.ndarray]:
        jobs = [(picture, engine) for picture in batch]
        results = map(to_8_bits, enlarge_together(jobs, keep_tone=False))  # as in an export
        return [each if each.shape[-1] == 3 else each.repeat(3, -1) for each in results]

    batches = in_groups(pictures, area, BATCH_PIXELS)
    return chain.from_iterable(in_parallel(enlarge, batches))
