"""Turn tiny faces into faithful 128-pixel ones, fast, on an ordinary CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from keras_gln.errors import InputError, ServerError

if TYPE_CHECKING:
    from keras_gln.data.camera import Camera
    from keras_gln.data.dataset import face_dataset
    from keras_gln.presets.loading import load
    from keras_gln.serve.client import Client
    from keras_gln.train.adversarial import AdversarialTrainer
    from keras_gln.upscaling.photo import PhotoUpscaler, upscale
    from keras_gln.upscaling.upscaler import Upscaler

__all__ = [
    "AdversarialTrainer",
    "Camera",
    "Client",
    "InputError",
    "PhotoUpscaler",
    "ServerError",
    "Upscaler",
    "face_dataset",
    "load",
    "upscale",
]

# Imported on first use, because TensorFlow takes seconds to load.
_MODULES = {
    "AdversarialTrainer": "train.adversarial",
    "Camera": "data.camera",
    "Client": "serve.client",
    "PhotoUpscaler": "upscaling.photo",
    "Upscaler": "upscaling.upscaler",
    "face_dataset": "data.dataset",
    "load": "presets.loading",
    "upscale": "upscaling.photo",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
