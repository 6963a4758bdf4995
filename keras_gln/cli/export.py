"""Export models for TensorFlow Serving and `gln serve`, or as LiteRT or ONNX files."""

import argparse
from pathlib import Path

from keras_gln.cli.options import MODEL_ROOT
from keras_gln.cli.terminal import report
from keras_gln.errors import InputError
from keras_gln.presets.cards import (
    DEFAULT_PRESETS,
    FAST_FAMILY,
    GENERAL_PRESET,
    preset_name,
    sharp_variant,
)
from keras_gln.spec import SCALES
from keras_gln.startup import import_tensorflow_quietly

# All that `gln upscale --server` needs to do as it does locally, with or without `--fast`,
# and the general preset, which `gln serve --backend` needs for backgrounds.
DEFAULT_EXPORTS = [
    *DEFAULT_PRESETS.values(),
    *map(sharp_variant, DEFAULT_PRESETS.values()),
    *(preset_name(FAST_FAMILY, scale) for scale in SCALES),
    GENERAL_PRESET,
]
SUFFIXES = {"litert": ".tflite", "onnx": ".onnx"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "models",
        nargs="*",
        default=DEFAULT_EXPORTS,
        metavar="NAME|PATH",
        help=f"default: {' '.join(DEFAULT_EXPORTS)}",
    )
    add(
        "-o",
        "--out",
        type=Path,
        default=MODEL_ROOT,
        help="a folder, or for one model a .tflite or .onnx file; default: %(default)s",
    )
    add("--name", help="export one model under this name; default: its own")
    add("--format", choices=["savedmodel", *SUFFIXES], help="default: savedmodel, or --out's")


def run(arguments: argparse.Namespace) -> int:
    implied = next((kind for kind, end in SUFFIXES.items() if end == arguments.out.suffix), None)
    kind = arguments.format or implied or "savedmodel"
    if implied not in (None, kind):
        raise InputError(f"{arguments.out} is no name for an export in the {kind} format")
    if (arguments.name is not None or implied) and len(arguments.models) != 1:
        raise InputError("--name, or a file as --out, goes with exactly one model")
    import_tensorflow_quietly()
    from keras_gln.serve.export import export, export_name
    from keras_gln.serve.portable import export_file

    exported: dict[str, str] = {}
    status = 0
    for model in arguments.models:
        try:
            name = export_name(model, arguments.name)
            if name in exported:
                raise InputError(
                    f"{model}: {exported[name]} is already exported as {name}; use --name"
                )
            if kind == "savedmodel":
                print(export(model, arguments.out, name), flush=True)
            else:
                path = arguments.out if implied else arguments.out / (name + SUFFIXES[kind])
                print(export_file(model, kind, path), flush=True)
            exported[name] = model
        except InputError as error:
            report(error)
            status = 1
    return status
