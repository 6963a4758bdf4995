"""Everything that a user can choose about a run. Importing this needs no TensorFlow."""

from dataclasses import dataclass
from pathlib import Path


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
