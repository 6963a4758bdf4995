"""Picks the fastest faithful way to run a model in this process.

Presets come converted. A user's model is converted once and cached by its content, so only its
first run waits for TensorFlow.
"""

import hashlib
import json
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias
from zipfile import BadZipFile

from keras_gln import __version__
from keras_gln.errors import InputError
from keras_gln.presets.cards import cards, model_file
from keras_gln.runtime.graphs import read_graphs, write_graphs
from keras_gln.runtime.litert import LiteEngine
from keras_gln.startup import SILENT, import_tensorflow_quietly

if TYPE_CHECKING:
    import keras

    from keras_gln.runtime.tensorflow import TensorFlowEngine

Model: TypeAlias = "str | Path | keras.Model"  # a preset's name, a `.keras` file, or a model
LocalEngine: TypeAlias = "LiteEngine | TensorFlowEngine"

DEVICES = ("cpu", "gpu")
CACHED_MODELS = 16


def open_model(model: Model, device: str = "cpu") -> LocalEngine:
    """Presets and files are remembered. A file is opened again once it changes."""
    check_device(device)
    if not isinstance(model, str | Path):
        return _open_keras_model(model, device)
    if model in cards():
        return _open_preset(str(model), device)
    path = model_file(model)
    status = path.stat()
    return _open_file(path, device, (status.st_ino, status.st_size, status.st_ctime_ns))


def check_device(device: str) -> None:
    if device not in DEVICES:
        raise InputError(f"device must be 'cpu' or 'gpu', not {device!r}")
    if device == "gpu":
        _start_tensorflow()
        from keras_gln.runtime.tensorflow import has_gpu

        if not has_gpu():
            raise InputError("TensorFlow sees no GPU; on Linux, pip install '.[gpu]' brings CUDA")


def name_of(model: Model) -> str:
    return str(model) if isinstance(model, str | Path) else model.name


@lru_cache(maxsize=32)
def _open_preset(name: str, device: str) -> LocalEngine:
    if device == "cpu":
        return _stored_engine(cards()[name].graphs_path)
    return _new_engine(_loaded(name), device)


@lru_cache(maxsize=8)
def _open_file(path: Path, device: str, stamp: object) -> LocalEngine:
    with path.open("rb") as file:
        cache = _cache_path(hashlib.file_digest(file, "sha256").hexdigest())
    return _cached_engine(cache, device) or _new_engine(_loaded(path), device, cache)


def _open_keras_model(model: "keras.Model", device: str) -> LocalEngine:
    from keras_gln.models.specs import spec_of

    spec_of(model)  # refuses what is no upscaler
    if not _is_self_contained(model):
        return _new_engine(model, device)
    # Shared objects are numbered by their addresses, so only one process gets the same text again.
    digest = hashlib.sha256(json.dumps(model.get_config(), default=str).encode())
    for weights in model.get_weights():
        digest.update(weights.tobytes())
    cache = _cache_path(digest.hexdigest())
    return _cached_engine(cache, device) or _new_engine(model, device, cache)


def _new_engine(model: "keras.Model", device: str, cache: Path | None = None) -> LocalEngine:
    from keras_gln.models.specs import spec_of
    from keras_gln.runtime.conversion import faithful_graphs
    from keras_gln.runtime.tensorflow import TensorFlowEngine

    graphs = faithful_graphs(model) if device == "cpu" else None
    if graphs is None:
        return TensorFlowEngine(model, device)
    if cache and _is_self_contained(model):
        with suppress(OSError):  # a read-only home costs only time
            write_graphs(cache, graphs, spec_of(model))
            oldest_first = sorted(cache.parent.glob("[!.]*"), key=lambda path: path.stat().st_mtime)
            for path in oldest_first[:-CACHED_MODELS]:
                path.unlink()
    return LiteEngine(spec_of(model), graphs)


def _cached_engine(cache: Path, device: str) -> LiteEngine | None:
    try:
        return _stored_engine(cache) if device == "cpu" else None
    except (OSError, EOFError, ValueError, BadZipFile):
        return None


def _stored_engine(path: Path) -> LiteEngine:
    graphs, spec = read_graphs(path)
    assert spec
    return LiteEngine(spec, graphs)


def _cache_path(digest: str) -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("keras-gln") / "graphs" / f"{__version__}-{digest}.npz"


def _is_self_contained(model: "keras.Model") -> bool:
    """Whether its configuration and weights say all. A user's own code can change without them."""
    import keras

    from keras_gln.models.specs import leaves

    def is_stock(part: object) -> bool:
        is_ours = type(part).__module__.startswith(("keras.", "keras_gln."))
        return is_ours and not isinstance(part, keras.layers.Lambda)

    return is_stock(model) and all(map(is_stock, leaves(model)))


def _loaded(model: str | Path) -> "keras.Model":
    _start_tensorflow()
    from keras_gln.presets.loading import load

    return load(model)


def _start_tensorflow() -> None:
    """It stays as talkative as ever in a program that has not asked for silence."""
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL") == SILENT:
        import_tensorflow_quietly()
