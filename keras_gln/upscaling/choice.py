"""Which model draws a head, given what the user asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from keras_gln.errors import InputError
from keras_gln.presets.cards import DEFAULT_FAMILY, FAST_FAMILY, cards, preset_name, sharp_twin
from keras_gln.runtime.engine import BlendedEngine, Engine
from keras_gln.runtime.local import Model, name_of, open_model
from keras_gln.upscaling.components import TwoStepEngine

DEFAULT_STRENGTH = 0.5
LARGEST_X8_HEAD = 28  # at x4 and below, where the two networks cross on validation faces

OpenEngine = Callable[..., Engine]  # from a model to its engine


@dataclass(frozen=True)
class Chosen:
    name: str
    engine: Engine


def local_engine(model: Model, device: str = "cpu") -> Engine:
    """The engine for a preset, a file or a Keras model, in this process."""
    engine = open_model(model, device)
    return TwoStepEngine(engine, engine.components) if engine.components else engine


class Choice:
    """Opens each preset only once a head needs it.

    Attributes:
        named: The one model for everything, if the user named one.
    """

    def __init__(
        self, model: "Model | None", fast: bool, strength: float | None, open_engine: OpenEngine
    ) -> None:
        if fast and model is not None:
            raise InputError("fast picks the model, so it cannot go with another")
        if strength is None:
            strength = 0 if fast or model is not None else DEFAULT_STRENGTH
        if not 0 <= strength <= 1:
            raise InputError(f"strength must be from 0 to 1, not {strength!r}")
        if strength and model is not None and sharp_twin(name_of(model)) not in cards():
            raise InputError(f"strength mixes in a sharp twin, and {name_of(model)} has none")
        self._family = FAST_FAMILY if fast else DEFAULT_FAMILY
        self._strength, self._open_engine = strength, open_engine
        self._preset = cache(self._open)
        self.named = None if model is None else self._open(model)

    def for_head(self, resolution: float, scale: float) -> Chosen:
        """For a head of this many pixels, that is to come out `scale` times as large."""
        wants_x8 = resolution <= LARGEST_X8_HEAD or (scale > 6 and resolution <= 64)
        return self.named or self._preset(preset_name(self._family, 8 if wants_x8 else 4))

    def _open(self, model: Model) -> Chosen:
        name = name_of(model)
        if self._strength == 0:
            return Chosen(name, self._open_engine(model))
        sharp = self._open_engine(sharp_twin(name))
        if self._strength == 1:
            return Chosen(name, sharp)
        return Chosen(name, BlendedEngine(self._open_engine(model), sharp, self._strength))
