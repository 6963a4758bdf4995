"""Upscale a head in a PNG or JPEG file of any size, with only grpcio and tensorflow-serving-api.

Usage: python example_client.py HOST:PORT face.png big.png [MODEL]
"""

import sys
from pathlib import Path

import grpc
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub


def upscale(address: str, file: bytes, model: str = "face-x4") -> bytes:
    batch_of_one = {
        "dtype": "DT_STRING",
        "tensor_shape": {"dim": [{"size": 1}]},
        "string_val": [file],
    }
    request = PredictRequest(
        model_spec={"name": model, "signature_name": "encoded"},
        inputs={"image_bytes": batch_of_one},
    )
    with grpc.insecure_channel(address, [("grpc.max_receive_message_length", -1)]) as channel:
        response = PredictionServiceStub(channel).Predict(request, timeout=60)
    return response.outputs["upscaled_bytes"].string_val[0]


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5):
        sys.exit(__doc__)
    address, source, target, *model = sys.argv[1:]
    try:
        Path(target).write_bytes(upscale(address, Path(source).read_bytes(), *model))
    except grpc.RpcError as error:
        sys.exit(f"{error.code().name}: {error.details()}")
