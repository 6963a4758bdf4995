"""List the trained presets, with their cards."""

import argparse

from keras_gln.errors import InputError
from keras_gln.presets.cards import Card, cards, scores


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all of them")


def run(arguments: argparse.Namespace) -> int:
    presets = cards()
    for name in arguments.names:
        if name not in presets:
            raise InputError(f"{name}: no such preset; the presets are {', '.join(presets)}")
    print("\n\n".join(_describe(presets[name]) for name in arguments.names or presets))
    return 0


def _describe(card: Card) -> str:
    facts = {
        "size": f"{card.parameters:,} parameters",
        "data": card.data,
        "terms": card.terms,
        "training": card.training,
        "command": card.command,
    }
    for benchmark, methods in scores().items():
        if card.name in methods and benchmark != "sample":
            facts[benchmark] = ", ".join(map(_score, methods[card.name].items()))
    return "\n".join(
        [f"{card.name}: {card.summary}", *(f"  {key:15}{fact}" for key, fact in facts.items())]
    )


def _score(entry: tuple[str, dict[str, float]]) -> str:
    condition, metrics = entry
    others = (f" ({key.upper()} {value:.3f})" for key, value in metrics.items() if key != "psnr")
    return f"{condition} {metrics['psnr']:.2f} dB{''.join(others)}"
