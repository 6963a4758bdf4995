"""The `gln` command. Each subcommand is a module, which does its slow imports only once it runs."""

import argparse
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from keras_gln import __version__
from keras_gln.cli.terminal import ReportHandler, report
from keras_gln.errors import InputError, ServerError

COMMANDS = ("upscale", "demo", "models", "evaluate", "fit", "ablate", "export", "serve", "bench")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(sys.argv[1:] if argv is None else argv)
    os.environ["KERAS_BACKEND"] = "tensorflow"
    if arguments.command in ("upscale", "demo", "serve"):
        # Its pool would spin against our threads, and its size would change how pixels round.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    logging.getLogger("keras_gln").handlers = [ReportHandler()]
    logging.getLogger("keras_gln").propagate = False
    warnings.filterwarnings("ignore", module="PIL")  # a file that fails gets one line from us
    try:
        return import_module(f"{__name__}.{arguments.command}").run(arguments)
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        return 141
    except (InputError, ServerError, OSError) as error:
        report(error)
        return 1
    except KeyboardInterrupt as interruption:
        if interruption.args:
            report(interruption)
        return 130


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("gln", description="Upscale photos, and restore their faces.")
    parser.add_argument("--version", action="version", version=f"gln {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    # Only the overview needs them all.
    for name in argv[:1] if argv and argv[0] in COMMANDS else COMMANDS:
        command = import_module(f"{__name__}.{name}")
        command.add_arguments(
            commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        )
    return parser.parse_args(argv)
