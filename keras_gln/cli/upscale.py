"""Upscale photos, cropped heads and videos, from files or folders."""

import argparse
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_gln.cli.options import add_scale, positive
from keras_gln.cli.terminal import counted, progress_bar, report
from keras_gln.errors import InputError

if TYPE_CHECKING:
    from keras_gln.upscaling.upscaler import Upscaler

DEFAULT_TIMEOUT = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="a picture, a video or a folder")
    add("-o", "--out", type=Path, required=True, help="a folder, or for one input a file name")
    add_scale(parser)
    look = parser.add_mutually_exclusive_group().add_argument
    look(
        "--model",
        metavar="NAME|PATH",
        help="a preset or .keras file; default: the best for each head",
    )
    look("--strength", type=share, help="from 0, the default, to 1, the sharpest")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--aligned", action="store_true", help="each picture is one cropped head")
    where(
        "--box",
        type=box,
        action="append",
        default=[],
        metavar="LEFT,TOP,WIDTH,HEIGHT",
        help="a face that is not found, from forehead to chin; may be repeated",
    )
    add("--save-faces", action="store_true", help="also write each face into NAME.faces/")
    add("--sheet", action="store_true", help="also write NAME.sheet.png, with before and after")
    add("--keep-metadata", action="store_true", help="copy camera, date and location")
    remote = parser.add_argument_group("running the face network on a server").add_argument
    remote(
        "--server",
        metavar="HOST:PORT",
        help="TensorFlow Serving or `gln serve`; --model names one of its models",
    )
    remote(
        "--timeout",
        type=positive(float),
        metavar="SECONDS",
        help=f"per call; default: {DEFAULT_TIMEOUT}",
    )
    remote("--tls", action="store_true", help="encrypt, trusting the usual certificate authorities")
    remote("--ca", type=Path, metavar="PEM", help="encrypt, trusting this certificate")


def share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not from 0 to 1")
    return float(text)


def box(text: str) -> tuple[float, ...]:
    left, top, width, height = map(float, text.split(","))
    return left, top, width, height


def run(arguments: argparse.Namespace) -> int:
    if arguments.server is None and (arguments.timeout or arguments.tls or arguments.ca):
        raise InputError("--timeout, --tls and --ca go with --server")
    from keras_gln.upscaling.batch import carry_out
    from keras_gln.upscaling.plan import plan

    tasks, problems = plan(arguments.inputs, arguments.out, arguments.sheet, arguments.save_faces)
    for problem in problems:
        report(problem)
    if not tasks:
        return 1
    if arguments.box and len(tasks) > 1:
        raise InputError("--box goes with one picture")

    counts = Counter(failed=len(problems))
    with progress_bar(len(tasks)) as bar:

        def show(share: float) -> None:
            bar.update(max(0, counts["finished"] + share - bar.n))

        upscaler = _upscaler(arguments, show)
        for outcome in carry_out(tasks, upscaler, show):
            counts["finished"] += 1
            if isinstance(outcome, InputError):
                report(outcome)
                counts["failed"] += 1
            else:
                counts.update(outcome, done=1)
            show(0)
    if counts["done"]:
        details = _details(counts, arguments.aligned)
        print(
            ", ".join(
                [f"{counts['done']} upscaled x{upscaler.scale} into {arguments.out}", *details]
            )
        )
    return 1 if counts["failed"] else 0


def _details(counts: Counter[str], aligned: bool) -> list[str]:
    phrases = {
        "faces": f"{counted(counts['faces'], 'face')} found",
        "faceless": f"no face found in {counted(counts['faceless'], 'picture')}",
        "heads": f"{counted(counts['heads'], 'picture')} taken as one cropped head",
        "failed": f"{counts['failed']} failed",
    }
    if aligned:
        del phrases["heads"]
    return [phrase for name, phrase in phrases.items() if counts[name]]


def _upscaler(arguments: argparse.Namespace, show: Callable[[float], None]) -> "Upscaler":
    from keras_gln.upscaling.photo import PhotoUpscaler
    from keras_gln.upscaling.upscaler import Upscaler

    options: dict[str, Any] = {
        name: getattr(arguments, name) for name in ("scale", "model", "strength", "keep_metadata")
    }
    if arguments.server is not None:
        import grpc

        from keras_gln.serve.client import Client

        credentials = None
        if arguments.tls or arguments.ca:
            credentials = grpc.ssl_channel_credentials(arguments.ca and arguments.ca.read_bytes())
        client = Client(arguments.server, arguments.timeout or DEFAULT_TIMEOUT, credentials)
        options["open_engine"] = client.engine
    if arguments.aligned:
        return Upscaler(**options)
    return PhotoUpscaler(boxes=arguments.box, on_progress=show, **options)
