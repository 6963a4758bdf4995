"""Upscale cropped heads, from files or folders."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from keras_gln.cli.options import add_scale, positive
from keras_gln.cli.terminal import report
from keras_gln.errors import InputError
from keras_gln.pipeline.batch import carry_out, plan
from keras_gln.quiet import import_tensorflow_quietly

if TYPE_CHECKING:
    from keras_gln.pipeline.upscaler import Upscaler


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="a picture, or a folder of them")
    add("-o", "--out", type=Path, required=True, help="a folder, or for one picture a file name")
    add_scale(parser)
    add(
        "--model",
        metavar="NAME|PATH",
        help="a preset or .keras file; default: the best for each head",
    )
    add("--aligned", action="store_true", help="each picture is one cropped head")
    remote = parser.add_argument_group("running the network on a server").add_argument
    remote(
        "--server",
        metavar="HOST:PORT",
        help="TensorFlow Serving or `gln serve`; --model names one of its models",
    )
    remote(
        "--timeout",
        type=positive(float),
        default=30,
        metavar="SECONDS",
        help="per call; default: 30",
    )
    remote("--tls", action="store_true", help="encrypt, trusting the usual certificate authorities")
    remote("--ca", type=Path, metavar="PEM", help="encrypt, trusting this certificate")


def run(arguments: argparse.Namespace) -> int:
    tasks, problems = plan(arguments.inputs, arguments.out)
    for problem in problems:
        report(problem)
    if not tasks:
        return 1
    if not arguments.aligned:
        raise InputError("whole photos are not supported; crop each head and pass --aligned")

    import_tensorflow_quietly()
    upscaler = _upscaler(arguments)
    done = 0
    for failure in tqdm(
        carry_out(tasks, upscaler), total=len(tasks), unit=" heads", delay=2, disable=None
    ):
        if failure:
            report(failure)
        else:
            done += 1
    failed = len(problems) + len(tasks) - done
    if done:
        print(
            f"{done} upscaled x{upscaler.scale} into {arguments.out}"
            + f", {failed} failed" * bool(failed)
        )
    return 1 if failed else 0


def _upscaler(arguments: argparse.Namespace) -> "Upscaler":
    if arguments.server is None:
        from keras_gln.pipeline.upscaler import Upscaler

        return Upscaler(arguments.scale, arguments.model)

    import grpc

    from keras_gln.serve.client import Client

    credentials = None
    if arguments.tls or arguments.ca:
        credentials = grpc.ssl_channel_credentials(arguments.ca and arguments.ca.read_bytes())
    return Client(arguments.server, arguments.timeout, credentials).upscaler(
        arguments.scale, arguments.model
    )
