"""Everything that a user can choose about a run. Importing this needs no TensorFlow."""

import os
from dataclasses import dataclass
from pathlib import Path

from keras_gln.errors import InputError


@dataclass(frozen=True)
class Settings:
    """See `gln fit --help`. A field left at None follows from the others."""

    data: Path | None = None
    scale: int | None = None
    arch: str | None = None
    out: Path | None = None
    steps: int | None = None
    minutes: float | None = None
    init: str | None = None
    transfer: str | None = None
    recipe: str = "fast"
    camera: str | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    batch_size: int | None = None
    seed: int = 0
    adversarial: bool = False
    discriminator_steps: int | None = None
    generator_steps: int | None = None
    adversarial_weight: float | None = None

    def __post_init__(self) -> None:
        tuning = (self.discriminator_steps, self.generator_steps, self.adversarial_weight)
        if any(tuning) and not self.adversarial:
            raise InputError("the options of the adversarial stage need --adversarial")


def has_workers() -> bool:
    """Whether this process is one of several that share each batch."""
    return bool(os.environ.get("TF_CONFIG"))
