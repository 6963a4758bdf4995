"""The few fields of TensorFlow Serving's messages that the client reads and writes.

The generated classes import TensorFlow, which takes seconds. Only field numbers travel, and a
published API never changes those.
"""

from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message_factory import GetMessages

UINT8 = 4  # in TensorFlow's DataType

# Each field is "NUMBER [repeated] TYPE NAME". A map travels as repeated entries, and the `Any` of
# the metadata as a message whose second field is what it holds.
MESSAGES = {
    "Version": ["1 int64 value"],
    "ModelSpec": ["1 string name", "2 Version version", "3 string signature_name"],
    "Dimension": ["1 int64 size"],
    "Shape": ["2 repeated Dimension dim"],
    "Tensor": [
        "1 int32 dtype",
        "2 Shape tensor_shape",
        "4 bytes tensor_content",
        "8 repeated bytes string_val",
    ],
    "TensorEntry": ["1 string key", "2 Tensor value"],
    "PredictRequest": ["1 ModelSpec model_spec", "2 repeated TensorEntry inputs"],
    "PredictResponse": ["1 repeated TensorEntry outputs"],
    "TensorInfo": ["3 Shape tensor_shape"],
    "InfoEntry": ["1 string key", "2 TensorInfo value"],
    "Signature": ["1 repeated InfoEntry inputs", "2 repeated InfoEntry outputs"],
    "SignatureEntry": ["1 string key", "2 Signature value"],
    "Signatures": ["1 repeated SignatureEntry signature_def"],
    "Packed": ["2 Signatures value"],
    "PackedEntry": ["2 Packed value"],
    "GetModelMetadataRequest": ["1 ModelSpec model_spec", "2 repeated string metadata_field"],
    "GetModelMetadataResponse": ["1 ModelSpec model_spec", "2 PackedEntry metadata"],
}


def _field(declaration: str) -> Field:
    number, *repeated, kind, name = declaration.split()
    field = Field(name=name, number=int(number))
    field.label = Field.LABEL_REPEATED if repeated else Field.LABEL_OPTIONAL
    if kind in MESSAGES:
        field.type, field.type_name = Field.TYPE_MESSAGE, f".{kind}"
    else:
        field.type = Field.Type.Value(f"TYPE_{kind.upper()}")
    return field


_file = FileDescriptorProto(name="serving.proto", syntax="proto3")
for _name, _fields in MESSAGES.items():
    _file.message_type.add(name=_name, field=map(_field, _fields))
CLASSES = GetMessages([_file])
