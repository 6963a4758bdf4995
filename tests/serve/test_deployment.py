"""The files in serving/, read by real parsers and checked against each other."""

import argparse
import json
import re
import shutil
import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    text_format,
    wrappers_pb2,
)
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from keras_gln.cli import serve
from keras_gln.cli.export import DEFAULT_EXPORTS
from keras_gln.threads import MOST_WORKERS

SERVING = Path(__file__).parents[2] / "serving"

# The API wheel lacks these two messages, so the fields that we set are declared here.
SERVER_MESSAGES = """
name: "server_messages.proto" dependency: "google/protobuf/wrappers.proto"
message_type { name: "Batching"
  field { number: 1 name: "max_batch_size" type_name: ".google.protobuf.Int64Value" }
  field { number: 2 name: "batch_timeout_micros" type_name: ".google.protobuf.Int64Value" }
  field { number: 3 name: "max_enqueued_batches" type_name: ".google.protobuf.Int64Value" }
  field { number: 4 name: "num_batch_threads" type_name: ".google.protobuf.Int64Value" }
  field { number: 5 name: "pad_variable_length_inputs" type: TYPE_BOOL } }
message_type { name: "Prometheus"
  field { number: 1 name: "enable" type: TYPE_BOOL }
  field { number: 2 name: "path" type: TYPE_STRING } }
message_type { name: "Monitoring"
  field { number: 1 name: "prometheus_config" type_name: ".Prometheus" } }
"""


def parsed_config(name):
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(wrappers_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(text_format.Parse(SERVER_MESSAGES, descriptor_pb2.FileDescriptorProto()))
    message = message_factory.GetMessageClass(pool.FindMessageTypeByName(name.title()))()
    return text_format.Parse((SERVING / f"config/{name}.config").read_text(), message)


def read_yaml(name):
    return yaml.safe_load((SERVING / name).read_text())


def test_the_model_config_lists_the_default_exports():
    config = text_format.Parse((SERVING / "config/models.config").read_text(), ModelServerConfig())
    paths = {model.name: model.base_path for model in config.model_config_list.config}
    assert paths == {name: f"/models/{name}" for name in DEFAULT_EXPORTS}
    assert {"large-x4", "large-x8", "face-x4", "face-x8", "photo-x4"} <= set(paths)


def test_batching_would_take_a_full_request_unpadded():
    batching = parsed_config("batching")
    assert (batching.max_batch_size.value, batching.pad_variable_length_inputs) == (256, False)


def test_metrics_are_scraped_where_they_are_served():
    prometheus = parsed_config("monitoring").prometheus_config
    annotations = read_yaml("kubernetes/deployment.yaml")["spec"]["template"]["metadata"][
        "annotations"
    ]
    assert (prometheus.enable, prometheus.path) == (True, annotations["prometheus.io/path"])


@pytest.mark.parametrize("name", read_yaml("kustomization.yaml")["resources"])
def test_kubernetes_manifests_fit_the_schema(name):
    for manifest in yaml.safe_load_all((SERVING / name).read_text()):
        kubernetes_validate.validate(manifest, "1.33", strict=True)


def test_servers_are_pinned_unbatched_and_published_on_loopback_only():
    (container,) = read_yaml("kubernetes/deployment.yaml")["spec"]["template"]["spec"]["containers"]
    services = read_yaml("compose.yaml")["services"].values()
    assert all(port.startswith("127.0.0.1:") for service in services for port in service["ports"])
    for server in [*(each for each in services if "image" in each), container]:
        assert server["image"].startswith("tensorflow/serving:2.20.0")
        flags = dict(flag.split("=", 1) for flag in server.get("command") or server["args"])
        assert "--enable_batching" not in flags
        assert int(flags["--grpc_max_threads"]) > MOST_WORKERS
        for flag in ("--model_config_file", "--monitoring_config_file"):
            assert (SERVING / flags[flag].lstrip("/")).is_file()


def test_the_front_is_told_where_its_backend_is():
    deployment, service, _ = yaml.safe_load_all((SERVING / "kubernetes/front.yaml").read_text())
    pod, backend = deployment["spec"]["template"], read_yaml("kubernetes/service.yaml")
    services = read_yaml("compose.yaml")["services"]
    program = json.loads((SERVING / "Dockerfile").read_text().rpartition("ENTRYPOINT")[2])
    assert program[:2] == ["gln", "serve"]
    serve.add_arguments(parser := argparse.ArgumentParser())
    for arguments, name in [
        (pod["spec"]["containers"][0]["args"], backend["metadata"]["name"]),
        (services["front"]["command"], services["cpu"]["networks"]["default"]["aliases"][0]),
    ]:
        parsed = parser.parse_args(program[2:] + arguments)
        assert (parsed.backend, parsed.host) == (f"{name}:8500", "0.0.0.0")
    assert service["spec"]["selector"] == pod["metadata"]["labels"] != backend["spec"]["selector"]


def test_a_pod_outlasts_its_connections():
    pod = read_yaml("kubernetes/deployment.yaml")["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    age, grace = map(int, re.findall(r"connection_age\w*_ms=(\d+)", " ".join(container["args"])))
    _, pause = container["lifecycle"]["preStop"]["exec"]["command"]
    assert (1.1 * age + grace) / 1000 < int(pause) < pod["terminationGracePeriodSeconds"]


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")
@pytest.mark.parametrize("profile", ["cpu", "gpu"])
def test_compose_accepts_each_profile(profile):
    command = [
        "docker-compose",
        "-f",
        SERVING / "compose.yaml",
        "--profile",
        profile,
        "config",
        "--services",
    ]
    listed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert set(listed.split()) == {profile, "front"}
