"""The `gln` command. Each module is one subcommand, and imports TensorFlow only once it runs."""

import argparse
import logging
import os
import warnings
from collections.abc import Sequence

from keras_gln.cli import ablate, bench, demo, evaluate, export, fit, models, serve, upscale
from keras_gln.cli.terminal import ReportHandler, report
from keras_gln.errors import InputError, ServerError

COMMANDS = {
    "upscale": upscale,
    "demo": demo,
    "models": models,
    "evaluate": evaluate,
    "fit": fit,
    "ablate": ablate,
    "export": export,
    "serve": serve,
    "bench": bench,
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("gln", description="Turn tiny faces into 128-pixel ones.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        command.add_arguments(
            commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        )
    arguments = parser.parse_args(argv)

    os.environ["KERAS_BACKEND"] = "tensorflow"
    logging.getLogger("keras_gln").handlers = [ReportHandler()]
    logging.getLogger("keras_gln").propagate = False
    warnings.filterwarnings("ignore", module="PIL")  # a file that fails gets one line from us
    try:
        return COMMANDS[arguments.command].run(arguments)
    except (InputError, ServerError, OSError) as error:
        report(error)
        return 1
    except KeyboardInterrupt as interruption:
        if interruption.args:
            report(interruption)
        return 130
