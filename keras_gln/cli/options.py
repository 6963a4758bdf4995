"""Argument types and options that several commands share."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from keras_gln.presets.cards import DEFAULT_PRESETS
from keras_gln.spec import SCALES

MODEL_ROOT = Path("savedmodels")

Number = TypeVar("Number", int, float)


def positive(kind: Callable[[str], Number]) -> Callable[[str], Number]:
    def number(text: str) -> Number:
        value = kind(text)
        if not 0 < value < math.inf:
            raise argparse.ArgumentTypeError(f"{text} is not a positive number")
        return value

    return number


def below(limit: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not 0 <= int(text) < limit:
            raise argparse.ArgumentTypeError(f"{text} is not from 0 to {limit - 1}")
        return int(text)

    return number


def add_models(parser: argparse.ArgumentParser) -> None:
    presets = list(DEFAULT_PRESETS.values())
    parser.add_argument(
        "models",
        nargs="*",
        default=presets,
        metavar="NAME|PATH",
        help=f"default: {' '.join(presets)}",
    )


def add_scale(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scale", type=int, choices=SCALES, help="default: the model's, or else 4")


def add_limit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--limit", type=positive(int), metavar="N", help="score only N faces, evenly spread"
    )


def evenly(paths: list[Path], limit: int | None) -> list[Path]:
    count = min(limit or len(paths), len(paths))
    return [paths[number * len(paths) // count] for number in range(count)]
