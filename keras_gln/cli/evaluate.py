"""Score models on a folder of faces, beside nearest and bicubic."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from keras_gln.cli.options import add_scale
from keras_gln.cli.terminal import print_table, report
from keras_gln.data.folders import list_splits
from keras_gln.data.framing import Portrait
from keras_gln.errors import InputError
from keras_gln.evaluate.conditions import CONDITIONS
from keras_gln.geometry import DEFAULT_SCALE, SCALES, check_scale
from keras_gln.presets.cards import DEFAULT_PRESETS
from keras_gln.quiet import import_tensorflow_quietly


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--data",
        type=Path,
        required=True,
        metavar="DIR",
        help="sharp faces; its test/ if it has one",
    )
    add(
        "--model",
        nargs="+",
        action="extend",
        metavar="NAME|PATH",
        help="default: the default preset",
    )
    add_scale(parser)
    add(
        "--condition",
        nargs="+",
        choices=[*CONDITIONS, "all"],
        default=["clean"],
        help="default: clean",
    )
    add(
        "-o",
        "--out",
        type=Path,
        default=Path("evaluation"),
        metavar="DIR",
        help="default: evaluation",
    )


def run(arguments: argparse.Namespace) -> int:
    (paths,) = list_splits(arguments.data, ["test"], skip=arguments.out)
    import_tensorflow_quietly()
    from keras_gln.evaluate.scores import Evaluation, evaluate
    from keras_gln.pipeline.engine import local_engine

    names = arguments.model or [DEFAULT_PRESETS[arguments.scale or DEFAULT_SCALE]]
    engines = {name: local_engine(name) for name in names}
    for name, engine in engines.items():
        check_scale(engine.scale, arguments.scale, name)
    conditions = [name for name in CONDITIONS if {name, "all"} & set(arguments.condition)]
    damaged: set[Path] = set()

    def portraits() -> Iterator[Portrait]:
        for path in tqdm(
            [path for path in paths if path not in damaged], unit=" faces", disable=None
        ):
            try:
                yield Portrait.read(path)
            except InputError as error:
                damaged.add(path)
                report(error)

    evaluation = Evaluation([], {})
    for scale in SCALES:
        if of_scale := {name: engine for name, engine in engines.items() if engine.scale == scale}:
            evaluation += evaluate(portraits(), of_scale, conditions)
    if evaluation.scores:
        print_table(
            {
                "scale": f"x{score.scale}",
                "condition": score.condition,
                "method": score.method,
                "PSNR, dB": f"{score.psnr:.2f}",
                "SSIM": f"{score.ssim:.4f}",
                "over bicubic": f"{score.gain:+.2f}",
                "worst face": f"{score.worst_gain:+.2f}",
            }
            for score in evaluation.scores
        )
        evaluation.write(arguments.out)
        print(
            f"{len(paths) - len(damaged)} faces; scores.json and sheet.png are in {arguments.out}"
        )
    return 1 if damaged else 0
