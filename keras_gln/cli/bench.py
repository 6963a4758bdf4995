"""Time models beside the paper's network, and time `gln serve` beside the library."""

import argparse

from keras_gln.cli.options import add_models, positive
from keras_gln.cli.terminal import print_table
from keras_gln.presets.cards import DEFAULT_PRESETS
from keras_gln.startup import import_tensorflow_quietly


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_models(parser)
    add = parser.add_argument
    add("--seconds", type=positive(float), default=2, help="for each figure; default: %(default)s")
    add(
        "--only",
        choices=["local", "grpc", "serve"],
        help="the models in this process, their exports over gRPC, or gln serve with no exports; "
        "default: all, but for the last if models are named",
    )


def run(arguments: argparse.Namespace) -> int:
    names_models = arguments.models != list(DEFAULT_PRESETS.values())
    if arguments.only == "serve" or not (arguments.only or names_models):
        _print_server(
            arguments.seconds
        )  # first, or TensorFlow's memory would count as the server's
    if arguments.only == "serve":
        return 0
    import_tensorflow_quietly(onednn=True)
    for model in arguments.models:
        if arguments.only != "grpc":
            _print_local(model, arguments.seconds)
        if arguments.only != "local":
            _print_served(model, arguments.seconds)
    return 0


def _print_server(seconds: float) -> None:
    from keras_gln.evaluate.serving_speed import measure_server

    print("gln serve with no exports, with its clients on this machine\n", flush=True)
    print_table(map(vars, measure_server(seconds)))


def _print_local(model: str, seconds: float) -> None:
    from keras_gln.evaluate.speed import measure

    speeds = measure(model, seconds)
    print(f"{model} in this process\n")
    print_table(
        {
            "model": speed.what,
            "faces/s": f"{speed.faces_per_second:.1f}",
            "times GLN8": f"{speed.times_baseline:.1f}",
            "one face, ms": f"{speed.latency_ms:.1f}" if speed.latency_ms else "",
        }
        for speed in speeds
    )


def _print_served(model: str, seconds: float) -> None:
    from keras_gln.evaluate.export_speed import measure_served

    speeds = measure_served(model, seconds)
    print(f"{model} over gRPC, with the clients and gln serve on this machine\n")
    print_table(
        {
            "signature": speed.signature,
            "sides": speed.sizes,
            "faces a call": str(speed.batch_size),
            "clients": str(speed.clients),
            "faces/s": f"{speed.faces_per_second:.1f}",
            "of in-process": f"{speed.share_of_local:.0%}",
            "p50, ms": f"{speed.p50_ms:.1f}",
            "p99, ms": f"{speed.p99_ms:.1f}",
        }
        for speed in speeds
    )
