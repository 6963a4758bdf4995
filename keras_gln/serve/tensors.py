"""Arrays to and from `TensorProto`, as TensorFlow Serving reads and writes it."""

import math
from typing import Any

import numpy as np

from keras_gln.errors import InputError
from keras_gln.runtime.wire import CLASSES, DATA_TYPES

MAX_RANK = 32
STRING_OVERHEAD = 64  # bytes

# Each type's name in NumPy, and the repeated field that holds its values.
TYPES = {
    DATA_TYPES["DT_BOOL"]: (np.dtype(bool), "bool_val"),
    DATA_TYPES["DT_DOUBLE"]: (np.dtype(np.float64), "double_val"),
    DATA_TYPES["DT_FLOAT"]: (np.dtype(np.float32), "float_val"),
    DATA_TYPES["DT_INT32"]: (np.dtype(np.int32), "int_val"),
    DATA_TYPES["DT_INT64"]: (np.dtype(np.int64), "int64_val"),
    DATA_TYPES["DT_STRING"]: (np.dtype(object), "string_val"),
    DATA_TYPES["DT_UINT8"]: (np.dtype(np.uint8), "int_val"),
}
TYPE_NUMBERS = {dtype: number for number, (dtype, _) in TYPES.items()}
INT_VAL_TAG = bytes([CLASSES["TensorProto"].INT_VAL_FIELD_NUMBER << 3 | 2])  # then a length


def numpy_type(alias: str, number: int) -> np.dtype:
    if number not in TYPES:
        names = ", ".join(name for name, each in DATA_TYPES.items() if each in TYPES)
        raise InputError(f"the dtype of {alias} must be one of {names}")
    return TYPES[number][0]


def array_size(alias: str, tensor: Any) -> int:
    """In bytes. A short field is repeated to fill its shape, so a few can ask for gigabytes."""
    dtype, count = numpy_type(alias, tensor.dtype), math.prod(_shape(alias, tensor))
    if not dtype.hasobject:
        return count * dtype.itemsize
    repeated = len(tensor.string_val[-1]) if 0 < len(tensor.string_val) < count else 0
    return count * STRING_OVERHEAD + (count - len(tensor.string_val)) * repeated


def to_array(alias: str, tensor: Any) -> np.ndarray:
    dtype, shape = numpy_type(alias, tensor.dtype), _shape(alias, tensor)
    try:
        if content := tensor.tensor_content:
            return np.frombuffer(content, dtype).reshape(shape)
        values = np.empty(shape, dtype)
    except ValueError:
        raise InputError(f"tensor parsing error: {alias}") from None
    field = getattr(tensor, TYPES[tensor.dtype][1])
    given = np.array(field[: values.size], object if dtype.hasobject else None).astype(dtype)
    flat, blank = values.reshape(-1), b"" if dtype.hasobject else 0
    flat[: len(given)] = given
    flat[len(given) :] = given[-1:] if len(given) else blank
    return values


def fill(tensor: Any, values: np.ndarray) -> None:
    """Uses the typed repeated fields, as TensorFlow Serving does unless it is told otherwise."""
    tensor.dtype = TYPE_NUMBERS[values.dtype]
    tensor.tensor_shape.SetInParent()
    for size in values.shape:
        tensor.tensor_shape.dim.add(size=size)
    if values.dtype == np.uint8:
        tensor.MergeFromString(_as_int_val(values))
    else:
        getattr(tensor, TYPES[tensor.dtype][1]).extend(values.ravel().tolist())


def _shape(alias: str, tensor: Any) -> list[int]:
    shape = [dimension.size for dimension in tensor.tensor_shape.dim[: MAX_RANK + 1]]
    if len(shape) > MAX_RANK or min(shape, default=0) < 0:
        raise InputError(f"tensor parsing error: {alias}")
    return shape


def _as_int_val(levels: np.ndarray) -> bytes:
    """That field on the wire, as varints of two bytes. Python's integers are many times slower."""
    varints = np.stack([levels | 0x80, levels >> 7], -1).tobytes()
    return INT_VAL_TAG + CLASSES["TensorProto"](tensor_content=varints).SerializeToString()[1:]
