"""What a model is. Code that runs one reads this, and never its name or its layers."""

from dataclasses import dataclass

from keras_gln.errors import InputError

SCALES = (4, 8)  # of a model
OUTPUT_SCALES = (1, 2, *SCALES)
MAX_RESULT_PIXELS = 800_000_000
DEFAULT_SCALE = 4
FACE_SIZE = 128  # the side of the paper's results, and of a training example

# The two-step method's parts of a face, as (height, width).
COMPONENT_SHAPES = {
    "left_eye": (36, 36),
    "right_eye": (36, 36),
    "nose": (36, 36),
    "mouth": (24, 48),
}


@dataclass(frozen=True)
class Spec:
    """Sizes are in pixels of the model's input.

    Attributes:
        scale: How many times as large each side comes out.
        channels: 3 for RGB, or 1 for luma.
        window: The longest side that it should be given at once. More is cut into windows.
        margin: How much of a window's edge serves only as context for the rest.
        multiple: Each side that it is given must be a multiple of this.
        fixed: It takes nothing but a square of exactly one window.
        heads_only: It restores faces, so the rest of a photo needs another model.
        architecture: Its entry in the registry, if it has one.
    """

    scale: int
    channels: int
    window: int
    margin: int
    multiple: int = 1
    fixed: bool = False
    heads_only: bool = False
    architecture: str = ""

    @classmethod
    def fixed_size(cls, scale: int, channels: int, side: int) -> "Spec":
        return cls(scale, channels, side, margin=side // 8, fixed=True, heads_only=True)

    def legal(self, length: int) -> int:
        """The shortest side that the model takes and that holds `length` pixels, up to a window."""
        return self.window if self.fixed else min(self.window, length + -length % self.multiple)


def check_scale(scale: int, asked: int | None = None, model: object = None) -> int:
    """Return `scale` if it is supported, and is what was `asked` of the `model` that has it."""
    if scale not in SCALES:
        raise InputError(f"scale must be 4 or 8, not {scale!r}")
    if asked not in (None, scale):
        raise InputError(f"{model} is an x{scale} model, but the scale asked for is {asked}")
    return int(scale)
