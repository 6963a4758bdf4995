"""The JSON of TensorFlow Serving's REST API."""

import base64
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from keras_gln.errors import InputError, first_line
from keras_gln.serve.admission import Call, Tensors, TooLargeError
from keras_gln.serve.contract import MAX_CALL_PIXELS
from keras_gln.serve.service import ModelKey, Service
from keras_gln.serve.tensors import numpy_type
from keras_gln.spec import SCALES

# Enough for a call's pixels, each a list of three. A parsed value takes about what 8 pixels do.
MAX_VALUES, VALUE_PIXELS = 5 * MAX_CALL_PIXELS // min(SCALES) ** 2, 8
BASE64_PIECE = 3 * 2**18
LEAF_TYPES: dict[str, set[type]] = {
    "b": {bool},
    "i": {int},
    "u": {int},
    "f": {int, float},
}  # by NumPy's kind


def predict(service: Service, key: ModelKey, body: bytes, call: Call) -> dict[str, Any]:
    """Answers `:predict`, for `pieces` to write."""
    count = body.count(b",") + body.count(b"[")
    if count > MAX_VALUES:
        raise TooLargeError(f"the JSON is too large; the limit is {MAX_VALUES} values")
    with call.turn(VALUE_PIXELS * count):
        key, inputs, is_in_rows = _read(service, key, body)
    _, outputs = service.predict(key, inputs, call)
    columns = {alias: _as_json(alias, values) for alias, values in outputs.items()}
    name = "predictions" if is_in_rows else "outputs"
    if len(columns) == 1:
        return {name: columns.popitem()[1]}
    if not is_in_rows:
        return {name: columns}
    rows = zip(*columns.values(), strict=True)
    return {name: [dict(zip(columns, row, strict=True)) for row in rows]}


def pieces(value: Any) -> Iterator[bytes]:
    """JSON, with bytes as base64. It comes bit by bit, so that a large answer holds up no other."""
    if isinstance(value, bytes):
        yield b'"'
        for start in range(0, len(value), BASE64_PIECE):
            yield base64.b64encode(value[start : start + BASE64_PIECE])
        yield b'"'
    elif isinstance(value, dict):
        yield b"{"
        for number, (name, item) in enumerate(value.items()):
            yield b"," * bool(number) + json.dumps(name).encode() + b":"
            yield from pieces(item)
        yield b"}"
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim > 2):
        yield b"["
        for number, item in enumerate(value):
            yield b"," * bool(number)
            yield from pieces(item)
        yield b"]"
    else:
        yield json.dumps(
            value, separators=(",", ":"), default=lambda array: array.tolist()
        ).encode()


def _loaded(body: bytes) -> dict[str, Any]:
    try:
        request = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the body is not JSON: {first_line(error)}") from error
    if not isinstance(request, dict) or ("instances" in request) == ("inputs" in request):
        raise InputError('the body must be an object with either "instances" or "inputs"')
    if unknown := request.keys() - {"instances", "inputs", "signature_name"}:
        raise InputError(f"the body has the unknown keys {sorted(unknown)}")
    if not isinstance(request.get("signature_name", ""), str):
        raise InputError("signature_name must be a string")
    return request


def _read(service: Service, key: ModelKey, body: bytes) -> tuple[ModelKey, Tensors, bool]:
    """The key with its signature, the inputs, and whether they came in rows."""
    request = _loaded(body)
    key = key._replace(signature=request.get("signature_name", ""))
    found, servable = service.signature(key)
    declared = servable.signatures[found.signature].inputs
    required = [alias for alias in declared if alias not in servable.options]
    given = _columns(request["instances"]) if "instances" in request else request["inputs"]
    if not _is_named(given):
        if len(required) != 1:
            raise InputError(f"the inputs must be named: {sorted(required)}")
        given = {required[0]: given}
    inputs = {
        alias: _to_array(alias, value, declared[alias].dtype if alias in required else None)
        for alias, value in given.items()
    }
    return key, inputs, "instances" in request


def _columns(rows: Any) -> Any:
    if not isinstance(rows, list) or not rows:
        raise InputError("instances must be a list, with a row for each picture")
    if not _is_named(rows[0]):
        return rows
    if not all(_is_named(row) and row.keys() == rows[0].keys() for row in rows):
        raise InputError("each of instances must name the same inputs")
    return {alias: [row[alias] for row in rows] for alias in rows[0]}


def _is_named(value: Any) -> bool:
    return isinstance(value, Mapping) and value.keys() != {"b64"}


def _to_array(alias: str, value: Any, data_type: int | None) -> np.ndarray:
    """With no type, its values stay as they came, for the model to judge."""
    leaves = np.array(value, object)
    if data_type is None:
        return leaves
    dtype, flat = numpy_type(alias, data_type), leaves.ravel()
    if dtype.hasobject:
        return np.array([_to_bytes(alias, leaf) for leaf in flat], object).reshape(leaves.shape)
    with suppress(OverflowError):
        if set(map(type, flat)) <= LEAF_TYPES[dtype.kind]:
            return leaves.astype(dtype)
    raise InputError(f"{alias} must be lists of even lengths, with values that fit {dtype}")


def _to_bytes(alias: str, leaf: Any) -> bytes:
    try:
        if isinstance(leaf, str):
            return leaf.encode()
        return base64.b64decode("".join(leaf["b64"].split()), validate=True)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f'each of {alias} must be like {{"b64": "BASE64"}}') from error


def _as_json(alias: str, values: Any) -> Any:
    if isinstance(values, bytes):
        return {"b64": values} if alias.endswith("_bytes") else values.decode(errors="replace")
    if values.dtype != object:
        return values
    return [_as_json(alias, row) for row in values] if values.ndim else _as_json(alias, values[()])
