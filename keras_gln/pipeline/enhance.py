"""Enhance: runs the networks, in batches and on every core."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence

import numpy as np

from keras_gln.errors import InputError
from keras_gln.media.pixels import area
from keras_gln.pipeline.components import restore_components
from keras_gln.pipeline.crop import Crop
from keras_gln.pipeline.tiling import Windows
from keras_gln.runtime.engine import BATCH_SIZE, Engine
from keras_gln.threads import in_groups, in_parallel

BATCH_PIXELS = BATCH_SIZE * 32**2


def enhance(crops: Iterable[Crop]) -> Generator[np.ndarray, None, None]:
    """Each crop's output, in order. Only a few batches are held at a time."""
    jobs = ((crop.pixels, crop.model.engine) for crop in crops)
    batches = in_groups(jobs, lambda job: area(job[0]), BATCH_PIXELS)
    for outputs in in_parallel(enlarge_together, batches):
        yield from outputs


def enlarge_together(
    jobs: Sequence[tuple[np.ndarray, Engine]], keep_tone: bool = True
) -> list[np.ndarray]:
    """Each picture at its engine's scale, not yet clipped. One without colour comes as luma."""
    covered = [(Windows(picture, engine.spec, keep_tone), engine) for picture, engine in jobs]
    alike: dict[tuple[Engine, tuple[int, ...]], list[np.ndarray]] = defaultdict(list)
    for windows, engine in covered:
        alike[engine, windows.inputs[0].shape] += windows.inputs
    outputs = {key: _run(key[0], inputs) for key, inputs in alike.items()}
    return [windows.joined(outputs[engine, windows.inputs[0].shape]) for windows, engine in covered]


def _run(engine: Engine, inputs: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    def run_batch(batch: Sequence[np.ndarray]) -> np.ndarray:
        outputs = engine(np.stack(batch))
        if not np.isfinite(outputs).all():
            raise InputError("the model gave NaN or infinite values, so its weights are damaged")
        return restore_components(outputs, engine.components)

    for outputs in in_parallel(run_batch, in_groups(inputs, area, BATCH_PIXELS)):
        yield from outputs
