"""Turn tiny, blurry or compressed faces into faithful, sharp ones, fast, on an ordinary CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from keras_gln.errors import InputError, ServerError

if TYPE_CHECKING:
    from keras_gln.data.camera import Camera
    from keras_gln.data.dataset import face_dataset
    from keras_gln.faces.face import Face
    from keras_gln.pipeline.photo import PhotoUpscaler
    from keras_gln.pipeline.public import find_faces, upscale
    from keras_gln.pipeline.upscaler import Upscaler
    from keras_gln.presets.loading import load
    from keras_gln.serve.client import Client
    from keras_gln.train.adversarial import AdversarialTrainer

__version__ = "0.3.0"

__all__ = [
    "AdversarialTrainer",
    "Camera",
    "Client",
    "Face",
    "InputError",
    "PhotoUpscaler",
    "ServerError",
    "Upscaler",
    "face_dataset",
    "find_faces",
    "load",
    "upscale",
]

# Imported on first use, because TensorFlow takes seconds to load.
_MODULES = {
    "AdversarialTrainer": "train.adversarial",
    "Camera": "data.camera",
    "Client": "serve.client",
    "Face": "faces.face",
    "PhotoUpscaler": "pipeline.photo",
    "Upscaler": "pipeline.upscaler",
    "face_dataset": "data.dataset",
    "find_faces": "pipeline.public",
    "load": "presets.loading",
    "upscale": "pipeline.public",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
