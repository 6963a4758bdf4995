"""Upscale one 32x32 PNG or JPEG, with only grpcio and tensorflow-serving-api.

Usage: python example_client.py HOST:PORT face.png big.png
"""

import sys
from pathlib import Path

import grpc
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub


def upscale(address: str, file: bytes) -> bytes:
    batch_of_one = {
        "dtype": "DT_STRING",
        "tensor_shape": {"dim": [{"size": 1}]},
        "string_val": [file],
    }
    request = PredictRequest(
        model_spec={"name": "face-x4", "signature_name": "encoded"},
        inputs={"image_bytes": batch_of_one},
    )
    with grpc.insecure_channel(address) as channel:
        response = PredictionServiceStub(channel).Predict(request, timeout=10)
    return response.outputs["upscaled_bytes"].string_val[0]


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    address, source, target = sys.argv[1:]
    try:
        Path(target).write_bytes(upscale(address, Path(source).read_bytes()))
    except grpc.RpcError as error:
        sys.exit(f"{error.code().name}: {error.details()}")
