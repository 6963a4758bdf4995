"""Time models beside the paper's network, in this process and over gRPC; or time whole jobs."""

import argparse
import tempfile
from pathlib import Path

from keras_gln.cli.options import add_models, positive
from keras_gln.cli.terminal import print_table, progress_bar, report
from keras_gln.errors import InputError
from keras_gln.startup import import_tensorflow_quietly

JOBS = ("start", "face", "folder", "photo", "crowd", "clip", "demo", "evaluation", "epoch")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_models(parser)
    add = parser.add_argument
    add("--seconds", type=positive(float), default=2, help="for each figure; default: %(default)s")
    kind = parser.add_mutually_exclusive_group().add_argument
    kind("--only", choices=["local", "grpc"], help="default: both")
    kind(
        "--jobs", nargs="*", choices=JOBS, help="instead, time these jobs; all of them take minutes"
    )
    kind(
        "--detection",
        nargs="+",
        type=Path,
        metavar="PHOTO",
        help="instead, time detection beside mtcnn's",
    )


def run(arguments: argparse.Namespace) -> int:
    import_tensorflow_quietly(onednn=not arguments.detection)  # mtcnn runs batches of one
    if arguments.jobs is not None:
        _print_jobs(list(dict.fromkeys(arguments.jobs or JOBS)), arguments.seconds)
    elif arguments.detection:
        from keras_gln.evaluate.detection_speed import compare_detectors

        print_table(compare_detectors(path, arguments.seconds) for path in arguments.detection)
    else:
        for model in arguments.models:
            if arguments.only != "grpc":
                _print_local(model, arguments.seconds)
            if arguments.only != "local":
                _print_served(model, arguments.seconds)
    return 0


def _print_jobs(names: list[str], seconds: float) -> None:
    from keras_gln.evaluate.job_speed import Jobs

    rows = []
    with tempfile.TemporaryDirectory() as folder, progress_bar(len(names)) as bar:
        jobs = Jobs(Path(folder), seconds)
        for name in names:
            try:
                rows += [timing.row() for timing in getattr(jobs, name)()]
            except InputError as error:  # a missing extra
                report(f"{name}: {error}")
            bar.update()
    print_table(rows)


def _print_local(model: str, seconds: float) -> None:
    from keras_gln.evaluate.speed import measure

    speeds = measure(model, seconds)
    print(f"{model} in this process; upscaling uses {speeds[-1].precision} on this CPU\n")
    print_table(
        {
            "model": speed.model,
            "precision": speed.precision,
            "faces/s": f"{speed.faces_per_second:.1f}",
            "times GLN8": f"{speed.times_baseline:.1f}",
            "one face, ms": f"{speed.latency_ms:.1f}",
            "peak memory, MB": f"{speed.peak_mb:.0f}",
        }
        for speed in speeds
    )


def _print_served(model: str, seconds: float) -> None:
    from keras_gln.evaluate.serving_speed import measure_served

    speeds = measure_served(model, seconds)
    print(f"{model} over gRPC, with the clients and the embedded server on this machine\n")
    print_table(
        {
            "faces a call": str(speed.batch_size),
            "clients": str(speed.clients),
            "faces/s": f"{speed.faces_per_second:.1f}",
            "of in-process": f"{speed.share_of_local:.0%}",
            "p50, ms": f"{speed.p50_ms:.1f}",
            "p99, ms": f"{speed.p99_ms:.1f}",
        }
        for speed in speeds
    )
