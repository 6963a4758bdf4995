"""What the server answers. The gRPC and HTTP fronts only translate to it and from it."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import prometheus_client as prometheus

from keras_gln.errors import InputError, ServerError, first_line
from keras_gln.presets.cards import cards
from keras_gln.runtime.local import open_model
from keras_gln.runtime.wire import CLASSES
from keras_gln.serve.admission import Admission, Call, Tensors
from keras_gln.serve.client import PHOTO_MODEL, Client
from keras_gln.serve.contract import Servable
from keras_gln.serve.photos import PhotoServable
from keras_gln.serve.presets import PresetServable
from keras_gln.serve.repository import Repository, ServedModel
from keras_gln.serve.tensors import numpy_type

logger = logging.getLogger(__name__)

MAX_ERROR_BYTES = 1024  # as on TensorFlow Serving
EXPORTABLE_PRESETS = [name for name, card in cards().items() if card.architecture != "twostep"]
LATENCY_BUCKETS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120)


class ModelKey(NamedTuple):
    """Which model a request is for."""

    name: str
    version: int | None = None
    label: str = ""
    signature: str = ""


class Service:
    """Serves whole photos, and the networks: as exports, as presets, or from a backend.

    Args:
        exports: If it has none yet, the presets are served, each until an export takes its name.
        backend: If given, it runs every network, in place of this process.
    """

    def __init__(
        self, admission: Admission, exports: Repository | None, backend: Client | None
    ) -> None:
        self.admission, self.photos = admission, PhotoServable(admission.budget, backend)
        self.metrics = Metrics(admission)
        self._exports, self._backend = exports, backend
        self._presets = [] if exports and exports.loaded else EXPORTABLE_PRESETS
        self._opened = {PHOTO_MODEL: ServedModel.only(1, self.photos)}

    @property
    def names(self) -> list[str]:
        """Those that this process runs by itself."""
        exported = self._exports.loaded if self._exports else {}
        presets = [] if self._backend else self._presets
        return list(dict.fromkeys([*exported, *presets, PHOTO_MODEL]))

    @contextmanager
    def answering(self, call: Call, front: str) -> Iterator[None]:
        """Counts the call. Whatever goes wrong in the block leaves it as a `ServerError`."""
        start, code = time.monotonic(), "OK"
        try:
            yield
        except Exception as error:
            message, code = _explained(error)
            _drop_tracebacks(error)
            raise ServerError(message, code) from error
        finally:
            self.metrics.count(front, call.model, code, time.monotonic() - start)

    def signature(self, key: ModelKey) -> tuple[ModelKey, Servable]:
        """The key with its version and signature filled in, and what it leads to."""
        version, servable = self._find(key)
        name = key.signature or "serving_default"
        if name not in servable.signatures:
            raise ServerError(f'Serving signature key "{name}" not found.', "FAILED_PRECONDITION")
        return ModelKey(key.name, version, signature=name), servable

    def predict(
        self, key: ModelKey, inputs: Tensors, call: Call, output_filter: Sequence[str] = ()
    ) -> tuple[ModelKey, Tensors]:
        key, servable = self.signature(key)
        call.model, declared = key.name, servable.signatures[key.signature]
        _check_inputs(inputs, declared.inputs, servable.options)
        _check_filter(output_filter, declared.outputs)
        outputs = servable.predict(key.signature, inputs, call)
        return key, {alias: outputs[alias] for alias in output_filter or outputs}

    def metadata(self, key: ModelKey) -> tuple[ModelKey, Any]:
        version, servable = self._find(key)
        signatures = CLASSES["SignatureDefMap"](signature_def=servable.signatures)
        return ModelKey(key.name, version), signatures

    def status(self, key: ModelKey) -> Any:
        model = self._model(key.name)
        statuses = [
            {
                "version": version,
                "state": "AVAILABLE" if version == model.version else "END",
                "status": {"error_code": "UNKNOWN" if error else "OK", "error_message": error},
            }
            for version, error in sorted(model.seen.items(), reverse=True)
            if key.version in (None, version)
        ]
        if not statuses:
            which = "any versions" if key.version is None else f"version {key.version}"
            raise ServerError(f"Could not find {which} of model {key.name}", "NOT_FOUND")
        return CLASSES["GetModelStatusResponse"](model_version_status=statuses)

    def _find(self, key: ModelKey) -> tuple[int, Servable]:
        if not key.name:
            raise InputError("ModelSpec has no name specified.")
        if key.label:
            raise InputError(f"Unrecognized servable version label: {key.label}")
        model = self._model(key.name)
        if model.servable and model.version is not None and key.version in (None, model.version):
            return model.version, model.servable
        name, version = key.name, key.version
        which = f"Latest({name})" if version is None else f"Specific({name}, {version})"
        raise ServerError(f"Servable not found for request: {which}", "NOT_FOUND")

    def _model(self, name: str) -> ServedModel:
        """A name from a request is only ever looked up, and never opened as a path."""
        exported = self._exports.model(name) if self._exports else ServedModel()
        if exported.servable:
            return exported
        if name in self._presets and self._backend:
            engine = self._backend.reopen(name)
            return ServedModel.only(engine.version or 1, PresetServable(engine, not engine.version))
        if name in self._presets and name not in self._opened:
            self._opened[name] = ServedModel.only(1, PresetServable(open_model(name)))
        return self._opened.get(name, exported)


class Metrics:
    def __init__(self, admission: Admission) -> None:
        self._registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        self._requests = prometheus.Counter(
            "gln_requests", "Calls that have ended", ["front", "model", "code"], registry=registry
        )
        self._seconds = prometheus.Histogram(
            "gln_request_seconds",
            "Time to each good answer, waiting included",
            ["model"],
            buckets=LATENCY_BUCKETS,
            registry=registry,
        )
        calls, pixels = (
            prometheus.Gauge(name, meaning, ["state"], registry=registry)
            for name, meaning in [("gln_calls", "Admitted calls"), ("gln_pixels", "Their pixels")]
        )
        states: dict[str, Callable[[], list[int]]] = {
            "running": admission.running,
            "waiting": admission.waiting,
        }
        for state, listed in states.items():
            calls.labels(state).set_function(lambda listed=listed: len(listed()))  # type: ignore[misc]
            pixels.labels(state).set_function(lambda listed=listed: sum(listed()))  # type: ignore[misc]

    def count(self, front: str, model: str, code: str, seconds: float) -> None:
        self._requests.labels(front, model, code).inc()
        if code == "OK" and model:
            self._seconds.labels(model).observe(seconds)

    def text(self) -> bytes:
        return prometheus.generate_latest(self._registry)


def _check_inputs(inputs: Tensors, declared: Any, options: Sequence[str]) -> None:
    required = set(declared) - set(options)
    if extra := inputs.keys() - set(declared):
        raise InputError(f"the signature has no input {sorted(extra)}; it has {sorted(declared)}")
    if missing := required - inputs.keys():
        raise InputError(f"the request lacks the input {sorted(missing)}")
    for alias in required:
        wanted, given = numpy_type(alias, declared[alias].dtype), inputs[alias].dtype
        if given != wanted:
            names = [each.name.replace("object", "string") for each in (wanted, given)]
            raise InputError(f"Expects {alias} to be {names[0]} but {names[1]} is provided")


def _check_filter(aliases: Sequence[str], declared: Any) -> None:
    if unknown := set(aliases) - set(declared):
        raise InputError(
            f"output tensor alias not found in signature: {min(unknown)}; it has {sorted(declared)}"
        )
    if len(set(aliases)) < len(aliases):
        raise InputError(f"duplicate output tensor alias in {list(aliases)}")


def _explained(error: Exception) -> tuple[str, str]:
    """A message for the caller, and the name of a gRPC status."""
    if not isinstance(error, InputError | ServerError):
        logger.error("a call failed: %s: %s", type(error).__name__, first_line(error))
        return "the server failed; its log says how", "INTERNAL"
    message = str(error).encode(errors="backslashreplace")
    if len(message) > MAX_ERROR_BYTES:
        message = message[:MAX_ERROR_BYTES] + b"...TRUNCATED"
    code = error.code if isinstance(error, ServerError) else "INVALID_ARGUMENT"
    return message.decode(errors="ignore"), code


def _drop_tracebacks(error: BaseException | None) -> None:
    """They form cycles with the work's frames, whose pixels would then await a collection."""
    while error is not None:
        error.__traceback__, error = None, error.__context__
