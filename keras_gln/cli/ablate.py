"""Train the first paper's five networks on the same samples, and score them as in its Table 6."""

import argparse
import math
from pathlib import Path

from keras_gln.cli.evaluate import evaluate
from keras_gln.cli.options import add_limit, evenly, positive
from keras_gln.errors import InputError
from keras_gln.spec import SCALES
from keras_gln.startup import import_tensorflow_quietly
from keras_gln.train.settings import TrainingSettings, has_workers

NETWORKS = ("gn-only", "ln-only", "gln4", "gln6", "paper")
BATCH_SIZE = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", type=Path, required=True, metavar="DIR", help="faces, with train/ and test/")
    add("--scale", type=int, choices=SCALES, default=8, help="default: %(default)s")
    add(
        "--samples",
        type=positive(int),
        default=4000,
        metavar="N",
        help="for each network; default: %(default)s",
    )
    add("--arch", nargs="+", choices=NETWORKS, default=NETWORKS, help="default: all; paper is GLN8")
    add_limit(parser)
    add(
        "-o",
        "--out",
        type=Path,
        default=Path("runs/ablation"),
        metavar="DIR",
        help="default: %(default)s",
    )


def run(arguments: argparse.Namespace) -> int:
    from keras_gln.data.folders import list_splits

    train, test = list_splits(arguments.data, ["train", "test"], skip=arguments.out)
    if not set(train).isdisjoint(test):
        raise InputError(f"{arguments.data}: needs a test/ folder of faces that are not trained on")
    import_tensorflow_quietly(onednn=not has_workers())
    from keras_gln.train.run import Run

    steps = math.ceil(arguments.samples / BATCH_SIZE)
    models = []
    for arch in arguments.arch:
        settings = TrainingSettings(
            [arguments.data],
            arguments.scale,
            arch,
            arguments.out / arch,
            steps,
            batch_size=BATCH_SIZE,
        )
        if summary := Run(settings).train():
            models.append(str(summary.model_path))
    if not models:  # only the chief of several workers has them
        return 0
    print(f"each network was trained on the same {steps * BATCH_SIZE} samples\n")
    return evaluate(evenly(test, arguments.limit), models, arguments.out)
