"""As much of TensorFlow Serving's API as the client and `gln serve` use, under its own names.

The generated classes import TensorFlow, which takes seconds and hundreds of megabytes. A published
API never changes a field, and these are tested against those classes.
"""

from typing import Any

from google.protobuf import any_pb2, wrappers_pb2
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

SERVICES = {
    "tensorflow.serving.PredictionService": ["Predict", "GetModelMetadata"],
    "tensorflow.serving.ModelService": ["GetModelStatus"],
}
# Each field is "NUMBER [repeated|map] TYPE NAME". A map's keys are strings.
MESSAGES = {
    "tensorflow.TensorShapeProto": ["2 repeated Dim dim", "3 bool unknown_rank"],
    "tensorflow.TensorShapeProto.Dim": ["1 int64 size", "2 string name"],
    "tensorflow.TensorProto": [
        "1 DataType dtype",
        "2 TensorShapeProto tensor_shape",
        "4 bytes tensor_content",
        "5 repeated float float_val",
        "6 repeated double double_val",
        "7 repeated int32 int_val",
        "8 repeated bytes string_val",
        "10 repeated int64 int64_val",
        "11 repeated bool bool_val",
    ],
    "tensorflow.TensorInfo": [
        "1 string name",
        "2 DataType dtype",
        "3 TensorShapeProto tensor_shape",
    ],
    "tensorflow.SignatureDef": [
        "1 map TensorInfo inputs",
        "2 map TensorInfo outputs",
        "3 string method_name",
    ],
    "tensorflow.serving.ModelSpec": [
        "1 string name",
        "2 google.protobuf.Int64Value version",
        "3 string signature_name",
        "4 string version_label",
    ],
    "tensorflow.serving.PredictRequest": [
        "1 ModelSpec model_spec",
        "2 map TensorProto inputs",
        "3 repeated string output_filter",
    ],
    "tensorflow.serving.PredictResponse": ["1 map TensorProto outputs", "2 ModelSpec model_spec"],
    "tensorflow.serving.SignatureDefMap": ["1 map SignatureDef signature_def"],
    "tensorflow.serving.GetModelMetadataRequest": [
        "1 ModelSpec model_spec",
        "2 repeated string metadata_field",
    ],
    "tensorflow.serving.GetModelMetadataResponse": [
        "1 ModelSpec model_spec",
        "2 map google.protobuf.Any metadata",
    ],
    "tensorflow.serving.StatusProto": ["1 error.Code error_code", "2 string error_message"],
    "tensorflow.serving.ModelVersionStatus": [
        "1 int64 version",
        "2 State state",
        "3 StatusProto status",
    ],
    "tensorflow.serving.GetModelStatusRequest": ["1 ModelSpec model_spec"],
    "tensorflow.serving.GetModelStatusResponse": [
        "1 repeated ModelVersionStatus model_version_status"
    ],
}
DATA_TYPES = {
    "DT_INVALID": 0,
    "DT_FLOAT": 1,
    "DT_DOUBLE": 2,
    "DT_INT32": 3,
    "DT_UINT8": 4,
    "DT_STRING": 7,
    "DT_INT64": 9,
    "DT_BOOL": 10,
}
ENUMS = {
    "tensorflow.DataType": DATA_TYPES,
    "tensorflow.error.Code": {"OK": 0, "UNKNOWN": 2},
    "tensorflow.serving.ModelVersionStatus.State": {"UNKNOWN": 0, "AVAILABLE": 30, "END": 50},
}
PACKAGES = ("tensorflow", "tensorflow.error", "tensorflow.serving")  # each may use those before it


def _pool() -> DescriptorPool:
    """Apart from the default one, where TensorFlow puts the same names."""
    files = [
        FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for module in (any_pb2, wrappers_pb2)
    ]
    scopes: dict[str, Any] = {}
    for package in PACKAGES:
        file = FileDescriptorProto(name=f"{package}.proto", package=package, syntax="proto3")
        file.dependency.extend(earlier.name for earlier in files)
        files.append(file)
        scopes[package] = file
    for full_name, declarations in MESSAGES.items():
        scope, _, name = full_name.rpartition(".")
        siblings = scopes[scope].message_type if scope in PACKAGES else scopes[scope].nested_type
        scopes[full_name] = siblings.add(name=name)
        for declaration in declarations:
            _add_field(scopes[full_name], declaration)
    for full_name, numbers in ENUMS.items():
        scope, _, name = full_name.rpartition(".")
        values = [{"name": value, "number": number} for value, number in numbers.items()]
        scopes[scope].enum_type.add(name=name, value=values)
    for full_name, methods in SERVICES.items():
        scope, _, name = full_name.rpartition(".")
        service = scopes[scope].service.add(name=name)
        for each in methods:
            service.method.add(
                name=each, input_type=f"{each}Request", output_type=f"{each}Response"
            )
    pool = DescriptorPool()
    for file in files:
        pool.Add(file)
    return pool


def _add_field(message: DescriptorProto, declaration: str) -> None:
    number, *label, kind, name = declaration.split()
    if label == ["map"]:  # which is short for a list of entries
        entry = message.nested_type.add(name=f"{name.title().replace('_', '')}Entry")
        entry.options.map_entry = True
        _add_field(entry, "1 string key")
        _add_field(entry, f"2 {kind} value")
        kind = entry.name
    field = message.field.add(name=name, number=int(number))
    field.label = Field.LABEL_REPEATED if label else Field.LABEL_OPTIONAL
    if kind.islower():
        field.type = Field.Type.Value(f"TYPE_{kind.upper()}")
    else:
        field.type_name = kind


POOL = _pool()
CLASSES: dict[str, Any] = {
    name.rpartition(".")[-1]: GetMessageClass(POOL.FindMessageTypeByName(name)) for name in MESSAGES
}
