"""Export models as SavedModels, for TensorFlow Serving or `gln serve`."""

import argparse
from pathlib import Path

from keras_gln.cli.options import MODEL_ROOT, add_models
from keras_gln.cli.terminal import report
from keras_gln.errors import InputError
from keras_gln.startup import import_tensorflow_quietly


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_models(parser)
    add = parser.add_argument
    add("-o", "--out", type=Path, default=MODEL_ROOT, metavar="DIR", help="default: %(default)s")
    add("--name", help="serve one model under this name; default: its own")


def run(arguments: argparse.Namespace) -> int:
    if arguments.name is not None and len(arguments.models) != 1:
        raise InputError("--name goes with exactly one model")
    import_tensorflow_quietly()
    from keras_gln.serve.export import export, served_name

    exported: dict[str, str] = {}
    status = 0
    for model in arguments.models:
        try:
            name = served_name(model) if arguments.name is None else arguments.name
            if name in exported:
                raise InputError(
                    f"{model}: {exported[name]} is already exported as {name}; use --name"
                )
            print(export(model, arguments.out, name))
            exported[name] = model
        except InputError as error:
            report(error)
            status = 1
    return status
