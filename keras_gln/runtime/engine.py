"""What upscaling needs of a model, wherever it runs."""

from collections.abc import Callable, Mapping
from typing import Protocol

import numpy as np

from keras_gln.spec import Spec
from keras_gln.threads import in_parallel

BATCH_SIZE = 16  # heads of 32 pixels that go to a model together

Network = Callable[[np.ndarray], np.ndarray]  # from one batch of floats to another


class Engine(Protocol):
    """Enlarges (batch, height, width, channels) floats that obey its spec. Threads may share it."""

    @property
    def spec(self) -> Spec: ...

    @property
    def components(self) -> Mapping[str, Network]:
        """A two-step model's autoencoders, by the part of a face. Any other model has none."""

    def __call__(self, low_res: np.ndarray, /) -> np.ndarray: ...


class BlendedEngine:
    """Goes from one engine's result to another's, as `share` goes from 0 to 1.

    Its `spec` must suit both. By default it is the first one's.
    """

    def __init__(
        self, first: Engine, second: Engine, share: float, spec: Spec | None = None
    ) -> None:
        self.spec, self.components = spec or first.spec, first.components
        self._engines, self.share = (first, second), share

    def __call__(self, low_res: np.ndarray) -> np.ndarray:
        first, second = in_parallel(lambda engine: engine(low_res), self._engines)
        return first + self.share * (second - first)
