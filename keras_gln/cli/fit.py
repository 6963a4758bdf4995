"""Train a network on a folder of faces."""

import argparse
from dataclasses import fields
from pathlib import Path

from keras_gln.cli.options import add_scale, below, positive
from keras_gln.startup import import_tensorflow_quietly
from keras_gln.train.settings import Settings, has_workers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_scale(parser)
    add(
        "--arch",
        metavar="NAME",
        help="paper (GLN8, the default), face, photo, twostep, gln4, gln6, gn-only or ln-only",
    )
    add(
        "--data",
        type=Path,
        metavar="DIR",
        help="default: $KERAS_GLN_DATA, or else LFW, downloaded once",
    )
    add(
        "--out", type=Path, metavar="DIR", help="default: runs/NETWORK; the same command resumes it"
    )
    add(
        "--steps", type=positive(int), metavar="N", help="default: 10000, unless --minutes is given"
    )
    add(
        "--minutes", type=positive(float), metavar="M", help="fit the whole schedule into this time"
    )
    start = parser.add_mutually_exclusive_group().add_argument
    start("--init", metavar="NAME|PATH", help="fine-tune this preset or .keras file")
    start(
        "--transfer",
        metavar="NAME|PATH",
        help="start --arch from the weights of a model of another scale",
    )
    add(
        "--recipe",
        default=Settings.recipe,
        metavar="NAME",
        help="fast (the default), adam or paper",
    )
    add(
        "--camera",
        metavar="NAME",
        help="paper, realistic, scene or twostep; default: what the network is meant for",
    )
    add("--learning-rate", type=positive(float), metavar="RATE", help="default: the recipe's")
    add("--weight-decay", type=positive(float), metavar="RATE", help="decoupled; default: none")
    add("--batch-size", type=positive(int), metavar="N", help="default: the recipe's")
    add("--seed", type=below(2**31), default=Settings.seed, metavar="N")
    sharpen = parser.add_argument_group("the adversarial stage").add_argument
    sharpen(
        "--adversarial",
        action="store_true",
        help="sharpen the model for the last fifth of the run, or with --init for all of it",
    )
    for network in ("discriminator", "generator"):
        sharpen(
            f"--{network}-steps",
            type=positive(int),
            metavar="N",
            help=f"in each of the {network}'s turns; default: the recipe's",
        )
    sharpen(
        "--adversarial-weight",
        type=positive(float),
        metavar="LAMBDA",
        help="default: what makes the adversarial term start at a tenth of the MSE",
    )


def run(arguments: argparse.Namespace) -> int:
    names = [field.name for field in fields(Settings)]
    settings = Settings(**{name: getattr(arguments, name) for name in names})
    import_tensorflow_quietly(onednn=settings.batch_size != 1 and not has_workers())
    from keras_gln.train.run import Run

    if outcome := Run(settings).train():
        print(
            f"{outcome.model_path}: {outcome.val_psnr:.2f} dB on validation faces, "
            f"where bicubic has {outcome.bicubic_psnr:.2f} dB "
            f"({outcome.steps} steps, {outcome.minutes:.1f} minutes)"
        )
    return 0
