"""What each preset is, how it was trained and how it scores. Reading cards needs no TensorFlow."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).parent
DEFAULT_PRESETS = {4: "face-x4", 8: "face-x8"}
GENERAL_PRESET = "photo-x4"
LARGEST_X8_HEAD = 20  # where the two cross on validation faces


@dataclass(frozen=True)
class Card:
    name: str
    scale: int
    summary: str
    parameters: int
    data: str
    command: str  # trains it again
    training: str
    psnr: dict[str, float]  # dB on the test split, by benchmark condition
    ssim: dict[str, float]

    @property
    def model_path(self) -> Path:
        return FOLDER / f"{self.name}.keras"


@cache
def cards() -> dict[str, Card]:
    return {
        path.stem: Card(name=path.stem, **json.loads(path.read_text(encoding="utf-8")))
        for path in sorted(FOLDER.glob("*.json"), key=lambda path: path.stem)
    }


def preset_for_head(side: float) -> str:
    """The default preset that does best on a head of this many pixels, at any output scale."""
    return DEFAULT_PRESETS[8 if side <= LARGEST_X8_HEAD else 4]


def sharp_twin(preset: str) -> str:
    return f"{preset}-sharp"
