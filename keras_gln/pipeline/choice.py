"""Which model draws a head, given what the user asked for."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cache, partial

from keras_gln.errors import InputError
from keras_gln.pipeline.components import TwoStepEngine
from keras_gln.presets.cards import (
    DEFAULT_FAMILY,
    FAST_FAMILY,
    GENERAL_PRESET,
    cards,
    preset_name,
    sharp_twin,
)
from keras_gln.runtime.engine import BlendedEngine, Engine
from keras_gln.runtime.local import Model, check_device, name_of, open_model

DEFAULT_STRENGTH = 0.5

# In pixels of a head. The x8 networks cost four times as much, and on validation faces pay only
# for small heads, or for modest ones that are enlarged by more than x4 can.
SMALL_HEAD, MODEST_HEAD = 30, 64
# Past this, a window shows little but skin and hair, and `large` would take minutes for a portrait.
HUGE_HEAD = 320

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
        self,
        model: "Model | None",
        fast: bool,
        strength: float | None,
        device: str,
        open_engine: OpenEngine | None,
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
        self._strength, self._device = strength, device
        self._is_local = open_engine is None  # a server may have only one family
        self._open_engine = open_engine or partial(local_engine, device=device)
        check_device(device)
        self._preset = cache(self._open)
        self.named = None if model is None else self._open(model)

    @property
    def general(self) -> Engine:
        """For whatever is not a head. It always runs in this process."""
        return local_engine(GENERAL_PRESET, self._device)

    def for_head(self, resolution: float, scale: float) -> Chosen:
        """For a head of this many pixels, that is to come out `scale` times as large."""
        wants_x8 = resolution <= SMALL_HEAD or (scale > 4.5 and resolution <= MODEST_HEAD)
        family = FAST_FAMILY if self._is_local and resolution > HUGE_HEAD else self._family
        return self.named or self._preset(preset_name(family, 8 if wants_x8 else 4))

    def for_clips(self) -> "Choice":
        """The fast presets flicker no more than the large ones, and a clip has many frames."""
        choice = copy(self)
        if self._is_local:
            choice._family = FAST_FAMILY
        return choice

    def _open(self, model: Model) -> Chosen:
        twin = sharp_twin(name_of(model))
        engine = self._open_engine(twin if self._strength == 1 else model)
        # A server may stand in with another model, and then says which.
        name = getattr(engine, "name", twin if self._strength == 1 else name_of(model))
        if 0 < self._strength < 1:
            engine = BlendedEngine(engine, self._open_engine(twin), self._strength)
        return Chosen(name.removesuffix(sharp_twin("")) if self._strength else name, engine)
