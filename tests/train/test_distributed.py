import configparser
import json
import re
import socket
from pathlib import Path

import keras
import kubernetes_validate
import numpy as np
import pytest
import yaml
from runs import final_weights, finish, start, weights_in

from keras_gln.train.trainer import Trainer

TWO_DEVICES = """
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
"""
BOTH_STAGES = ["--arch", "tiny", "--recipe", "paper", "--learning-rate", 0.05]
TURNS = ["--adversarial", "--discriminator-steps", 2, "--generator-steps", 2]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def on_two_workers(folder, *arguments, set_ups=("", "")):
    """Each worker has a folder of its own, as on machines that share no disk."""
    cluster = {"worker": [f"127.0.0.1:{free_port()}" for _ in range(2)]}
    workers = [
        start(
            folder / f"worker{index}",
            *arguments,
            set_up=set_up,
            TF_CONFIG=json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}),
        )
        for index, set_up in enumerate(set_ups)
    ]
    return [finish(worker) for worker in workers]


@pytest.mark.usefixtures("tiny_architectures")
def test_two_workers_stop_resume_and_end_like_one(gln, faces, tmp_path):
    arguments = [*BOTH_STAGES, *TURNS, "--data", faces, "--steps", 20, "--batch-size", 4]
    signal_at_step_3 = """
import signal
steps = iter(range(1, 100))
def count_and_signal(follower, logs):
    if next(steps) == 3:
        signal.raise_signal(signal.SIGTERM)
chief.Follower.count_step = count_and_signal
"""
    stopped = on_two_workers(tmp_path, *arguments, set_ups=("", signal_at_step_3))
    assert [status for status, _ in stopped] == [130, 130], stopped
    finished = on_two_workers(tmp_path, *arguments)
    assert [status for status, _ in finished] == [0, 0], finished
    assert "from step 3" in finished[0][1]
    assert [path.name for path in (tmp_path / "worker1").iterdir()] == ["weights.npz"]

    first, second = (final_weights(tmp_path / name) for name in ("worker0", "worker1"))
    np.testing.assert_array_equal(first, second)
    assert gln("fit", *arguments, "--out", "alone").status == 0
    alone = weights_in("alone/model.keras")
    np.testing.assert_allclose(first, alone, atol=1e-5)


def test_two_local_devices_end_like_one(gln, faces, tiny, tmp_path):
    arguments = ["--init", tiny, *TURNS, "--data", faces, "--steps", 12, "--batch-size", 4]
    status, printed = finish(start(tmp_path, *arguments, set_up=TWO_DEVICES))
    assert status == 0, printed
    assert gln("fit", *arguments, "--out", "alone").status == 0
    before, alone = weights_in(tiny), weights_in("alone/model.keras")
    difference = np.linalg.norm(final_weights(tmp_path) - alone)
    assert difference < 0.01 * np.linalg.norm(alone - before)


def test_keras_still_has_the_private_method_that_trainers_override():
    """Once `fit` works across workers without that override, delete it and setup.cfg's cap."""
    overridden = {name for name in vars(Trainer) if re.match("_[a-z]", name)} & {*dir(keras.Model)}
    assert overridden == {"_maybe_symbolic_build"}


@pytest.mark.parametrize("config", ["{", '{"cluster": {"worker": ["127.0.0.1:1"]}}'])
def test_a_bad_tf_config_gets_one_line(gln, faces, monkeypatch, config):
    monkeypatch.setenv("TF_CONFIG", config)
    assert gln("fit", "--data", faces).failed_with("TF_CONFIG")


def test_the_kubernetes_job_fits_the_schema_and_names_each_of_its_workers():
    text = (Path(__file__).parents[2] / "training/job.yaml").read_text()
    service, job = yaml.safe_load_all(text)
    for resource in (service, job):
        kubernetes_validate.validate(resource, "1.33", strict=True)
    pod = job["spec"]["template"]["spec"]
    (config,) = (each for each in pod["containers"][0]["env"] if each["name"] == "TF_CONFIG")
    workers = json.loads(config["value"].replace("$(INDEX)", "0"))["cluster"]["worker"]
    assert pod["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == 1
    assert pod["subdomain"] == service["metadata"]["name"]
    assert [worker.split(":")[0] for worker in workers] == [
        f"{job['metadata']['name']}-{index}.{pod['subdomain']}"
        for index in range(job["spec"]["completions"])
    ]


def test_the_image_installs_an_extra_that_brings_cuda():
    root, setup = Path(__file__).parents[2], configparser.ConfigParser()
    setup.read(root / "setup.cfg")
    (extra,) = re.findall(r"pip install .*\[(\w+)\]", (root / "training/Dockerfile").read_text())
    assert "tensorflow[and-cuda]" in setup["options.extras_require"][extra]
