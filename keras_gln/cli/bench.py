"""Time models beside the paper's network, in this process and over gRPC."""

import argparse

from keras_gln.cli.options import add_models, positive
from keras_gln.cli.terminal import print_table
from keras_gln.startup import import_tensorflow_quietly


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_models(parser)
    add = parser.add_argument
    add("--seconds", type=positive(float), default=2, help="for each figure; default: %(default)s")
    add("--only", choices=["local", "grpc"], help="default: both")


def run(arguments: argparse.Namespace) -> int:
    import_tensorflow_quietly(onednn=True)
    for model in arguments.models:
        if arguments.only != "grpc":
            _print_local(model, arguments.seconds)
        if arguments.only != "local":
            _print_served(model, arguments.seconds)
    return 0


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
    from keras_gln.evaluate.serving_speed import measure_served

    speeds = measure_served(model, seconds)
    print(f"{model} over gRPC, with the clients and the embedded server on this machine\n")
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
