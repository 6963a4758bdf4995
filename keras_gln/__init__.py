"""Turn tiny, blurry or compressed faces into faithful, sharp ones, fast, on an ordinary CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from keras_gln.errors import InputError, ServerError

if TYPE_CHECKING:
    from keras_gln.api import PhotoUpscaler, Result, Upscaler, find_faces, upscale, upscale_video
    from keras_gln.data.camera import Camera
    from keras_gln.data.dataset import face_dataset
    from keras_gln.faces.detector import Detector
    from keras_gln.faces.face import Face
    from keras_gln.faces.tracks import Track
    from keras_gln.presets.loading import load
    from keras_gln.serve.client import Client
    from keras_gln.train.adversarial import AdversarialTrainer

__version__ = "0.3.0"

__all__ = [
    "AdversarialTrainer",
    "Camera",
    "Client",
    "Detector",
    "Face",
    "InputError",
    "PhotoUpscaler",
    "Result",
    "ServerError",
    "Track",
    "Upscaler",
    "face_dataset",
    "find_faces",
    "load",
    "upscale",
    "upscale_video",
]

# Imported on first use, because TensorFlow takes seconds to load.
_MODULES = {
    "AdversarialTrainer": "train.adversarial",
    "Camera": "data.camera",
    "Client": "serve.client",
    "Detector": "faces.detector",
    "Face": "faces.face",
    "PhotoUpscaler": "api",
    "Result": "api",
    "Track": "faces.tracks",
    "Upscaler": "api",
    "face_dataset": "data.dataset",
    "find_faces": "api",
    "load": "presets.loading",
    "upscale": "api",
    "upscale_video": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
