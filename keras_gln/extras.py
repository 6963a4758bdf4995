"""Libraries that only some users need."""

from importlib import import_module
from typing import Any

from keras_gln.errors import InputError


def import_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs {error.name}; in a clone of keras-gln, run: pip install '.[{extra}]'"
        ) from error
