"""Score models on a folder of faces, beside nearest and bicubic."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from keras_gln.cli.options import add_limit, add_scale, evenly
from keras_gln.cli.terminal import counted, print_table, progress_bar, report
from keras_gln.errors import InputError
from keras_gln.presets.cards import DEFAULT_PRESETS
from keras_gln.spec import DEFAULT_SCALE, SCALES, check_scale
from keras_gln.startup import import_tensorflow_quietly

if TYPE_CHECKING:
    from keras_gln.evaluate.verification import Verification

CONDITIONS = ("clean", "resized", "jpeg", "noisy", "loose")
METRICS = ("psnr", "ssim", "ifc", "wpsnr", "nqm")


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
        choices=[*CONDITIONS, "all", "whole"],
        default=["clean"],
        help="default: clean; all is the five before it",
    )
    add("--metric", nargs="+", choices=METRICS, default=METRICS, help="default: all of them")
    add_limit(parser)
    add("--verify", action="store_true", help="also score face verification, on all pairs")
    add("--pairs", type=Path, metavar="FILE", help="and on those of LFW's pairs.txt")
    add(
        "--mosaics",
        action="store_true",
        help="instead, score whole photos tiled from LFW's pictures",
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
    from keras_gln.data.folders import list_splits

    (paths,) = list_splits(arguments.data, ["test"], skip=arguments.out)
    paths = evenly(paths, arguments.limit)
    import_tensorflow_quietly(onednn=True)
    if arguments.mosaics:
        return _run_mosaics(paths, arguments.model or [None], arguments.scale)
    names = arguments.model or [DEFAULT_PRESETS[arguments.scale or DEFAULT_SCALE]]
    asked = {*arguments.condition, *CONDITIONS * ("all" in arguments.condition)}
    conditions = [name for name in (*CONDITIONS, "whole") if name in asked]
    with ExitStack() as stack:
        verification = None
        if arguments.verify or arguments.pairs:
            if conditions == ["whole"]:
                raise InputError("verification is of cropped heads, so it needs another condition")
            verification = _verification(paths, arguments.pairs, stack)
        return evaluate(
            paths, names, arguments.out, arguments.scale, conditions, arguments.metric, verification
        )


def evaluate(
    paths: Sequence[Path],
    names: Sequence[str],
    out: Path,
    scale: int | None = None,
    conditions: Sequence[str] = ("clean",),
    metrics: Sequence[str] = METRICS,
    verification: "Verification | None" = None,
) -> int:
    from keras_gln.data.framing import Portrait
    from keras_gln.evaluate.gallery import Gallery
    from keras_gln.evaluate.report import write_report
    from keras_gln.evaluate.scores import Scoreboard
    from keras_gln.evaluate.trials import run_trials
    from keras_gln.runtime.engine import local_engine

    engines = {name: local_engine(name) for name in names}
    used = {check_scale(engine.scale, scale, name) for name, engine in engines.items()}
    damaged: set[Path] = set()

    def portraits() -> Iterator[tuple[Path, Portrait]]:
        for path in [path for path in paths if path not in damaged]:
            try:
                yield path, Portrait.read(path)
            except InputError as error:
                damaged.add(path)
                report(error)

    scoreboard, gallery = Scoreboard(metrics), Gallery()
    with progress_bar(len(paths) * len(used) * len(conditions)) as bar:
        for each in filter(used.__contains__, SCALES):
            of_scale = {name: engine for name, engine in engines.items() if engine.scale == each}
            for trial in run_trials(portraits(), of_scale, conditions):
                scoreboard.add(trial)
                gallery.add(trial)
                if verification:
                    verification.add(trial)
                bar.update(len(trial.paths))
    if scores := scoreboard.scores():
        print_table(score.row() for score in scores)
        if verdicts := verification.verdicts() if verification else []:
            print_table(verdict.row() for verdict in verdicts)
        files = write_report(out, scores, verdicts, gallery)
        print(f"{counted(scores[0].faces, 'face')}; {out} has {', '.join(files)}")
    return 1 if damaged else 0


def _verification(paths: Sequence[Path], pairs: Path | None, stack: ExitStack) -> "Verification":
    from keras_gln.evaluate.protocols import AllPairs, ListedPairs
    from keras_gln.evaluate.recogniser import Recogniser
    from keras_gln.evaluate.verification import Verification

    protocols: list[AllPairs | ListedPairs] = [AllPairs(paths)]
    if pairs:
        protocols.append(ListedPairs(pairs, paths))
    return Verification(stack.enter_context(Recogniser()), protocols)


def _run_mosaics(paths: Sequence[Path], models: Sequence[str | None], scale: int | None) -> int:
    from keras_gln.evaluate.mosaics import score_mosaics
    from keras_gln.upscaling.photo import PhotoUpscaler

    for model in models:
        upscaler = PhotoUpscaler(scale, model)
        print(f"{model or 'the default presets'} at x{upscaler.scale}, in dB\n")
        print_table(score.row() for score in score_mosaics(paths, upscaler))
    return 0
