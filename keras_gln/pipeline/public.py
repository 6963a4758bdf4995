"""The two calls that need no object: `upscale` and `find_faces`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from keras_gln.errors import InputError
from keras_gln.faces.face import Face
from keras_gln.media.source import Picture
from keras_gln.pipeline.photo import Box, PhotoUpscaler
from keras_gln.pipeline.upscaler import Upscaler
from keras_gln.runtime.local import Model


def upscale(
    picture: Picture,
    scale: int | None = None,
    *,
    aligned: bool = False,
    model: "Model | None" = None,
    strength: float | None = None,
    fast: bool = False,
    boxes: Sequence[Box | Face] = (),
    detect: bool = True,
    device: str = "cpu",
    keep_metadata: bool = False,
) -> Image.Image | np.ndarray:
    """Make a photo `scale` times as large, with the faces in it restored.

    Args:
        picture: A path, a PIL image, or a grey or RGB array with optional alpha. An array holds
            uint8, uint16, or floats in [0, 1].
        scale: 1, 2, 4 or 8. By default the model's, or else 4.
        aligned: Says that the picture is one cropped head, so that no faces are looked for.
        model: A preset, a `.keras` file or a Keras model.
        strength: From 0, the most faithful, to 1, the sharpest. It is 0.5 by default, and 0 with
            `model` or `fast`.
        fast: Use the `face` presets, and not the `large` ones.
        boxes: Faces to add to those that are found, each a `Face` or (left, top, width, height).
        detect: If false, only the faces in `boxes` are redrawn.
        device: "cpu", or "gpu" to run the networks in TensorFlow on one.
        keep_metadata: Give the result the picture's EXIF data, location included.

    Returns:
        An array of the same type if given an array, and otherwise a PIL image.
    """
    options: dict[str, Any] = {"strength": strength, "fast": fast, "device": device}
    options["keep_metadata"] = keep_metadata
    if not aligned:
        return PhotoUpscaler(scale, model, boxes=boxes, detect=detect, **options)(picture)
    if len(boxes):
        raise InputError("an aligned picture is one head, so it takes no boxes")
    return Upscaler(scale, model, **options)(picture)


def find_faces(picture: Picture) -> list[Face]:
    """The box, landmarks, score and true resolution of each face in a picture, the surest first."""
    finder = PhotoUpscaler(scale=1)
    return [head.as_face() for head in finder.find_heads(finder.read(picture))]
