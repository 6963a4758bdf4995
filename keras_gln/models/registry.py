"""Every architecture, by name. A module in this package adds its own with `@register`."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from importlib import import_module
from typing import Any

import keras

from keras_gln import models
from keras_gln.errors import InputError
from keras_gln.models.specs import spec_of, with_spec
from keras_gln.spec import check_scale

Builder = Callable[[int], keras.Model]  # from a scale to a new functional model


@dataclass(frozen=True)
class Architecture:
    """A network, and how it likes to be trained.

    Attributes:
        camera: What degrades its training pictures, unless the user says otherwise.
        slowdown: What a recipe's learning rate is divided by.
        fine_tuning_slowdown: What it is divided by again, once the network is trained.
        batch_size: Where a smaller batch than the recipe's suits it.
    """

    name: str
    build: Builder
    camera: str = "realistic"
    slowdown: float = 1
    fine_tuning_slowdown: float = 20
    batch_size: int | None = None


_REGISTRY: dict[str, Architecture] = {}


def register(name: str, **training: Any) -> Callable[[Builder], Builder]:
    """Decorates a builder. Its models then carry their spec, and this name in it."""

    def decorate(build: Builder) -> Builder:
        @wraps(build)
        def build_with_spec(scale: int) -> keras.Model:
            model = build(check_scale(scale))
            return with_spec(model, replace(spec_of(model), architecture=name))

        _REGISTRY[name] = Architecture(name, build_with_spec, **training)
        return build_with_spec

    return decorate


def architectures() -> dict[str, Architecture]:
    for module in pkgutil.iter_modules(models.__path__):
        import_module(f"{models.__name__}.{module.name}")
    return dict(_REGISTRY)


def architecture(name: str) -> Architecture:
    known = architectures()
    if name not in known:
        raise InputError(f"{name}: no such architecture; choose from {', '.join(known)}")
    return known[name]
