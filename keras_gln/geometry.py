"""The sizes that every model, dataset and export shares."""

from keras_gln.errors import InputError

FACE_SIZE = 128
SCALES = (4, 8)
DEFAULT_SCALE = 4
MAX_RESULT_PIXELS = 800_000_000


def check_scale(scale: int, asked: int | None = None, model: object = None) -> int:
    """Return `scale` if it is supported, and is what was `asked` of the `model` that has it."""
    if scale not in SCALES:
        raise InputError(f"scale must be 4 or 8, not {scale!r}")
    if asked not in (None, scale):
        raise InputError(f"{model} is an x{scale} model, but the scale asked for is {asked}")
    return int(scale)


def input_size(scale: int) -> int:
    """Side, in pixels, of the head that a model of this scale takes."""
    return FACE_SIZE // check_scale(scale)
