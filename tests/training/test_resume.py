import resource
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from runs import finish, flat, record, saved_steps, start, wait_for_step

import keras_gln

STEPS = 160
OFTEN = "chief.CHECKPOINT_SECONDS, chief.TRAINING_TO_CHORE = 0, 1"


def weights_in(run):
    return flat(keras_gln.load(run / "model.keras").get_weights())


def test_a_run_that_dies_again_and_again_ends_like_an_undisturbed_one(gln, faces, tiny, tmp_path):
    arguments = ["--init", tiny, "--data", faces, "--steps", STEPS, "--batch-size", 2]
    arguments += ["--adversarial", "--discriminator-steps", 3, "--generator-steps", 4]
    assert gln("fit", *arguments, "--out", "calm").status == 0

    run, rng = tmp_path / "run", np.random.default_rng(0)
    for number in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGKILL):
        reached = saved_steps(run)
        process = start(tmp_path, *arguments, "--out", run, set_up=OFTEN)
        wait_for_step(process, run, reached + rng.integers(5, 15))
        time.sleep(rng.uniform(0, 0.03))
        process.send_signal(number)
        status, printed = finish(process)
        assert status != 0
        assert (f"from step {reached}" in printed) == (reached > 0)
        if number != signal.SIGKILL:
            assert f"stopped at step {saved_steps(run)};" in printed

    assert gln("fit", *arguments, "--out", run).status == 0
    assert record(run)["steps"] == STEPS
    np.testing.assert_allclose(weights_in(run), weights_in(tmp_path / "calm"), atol=1e-5)
    assert {path.name for path in run.glob("*.*")} <= {
        ".lock",
        "model.keras",
        "run.json",
        "samples.png",
    }


@pytest.fixture
def stop_at(monkeypatch):
    """Has runs in this process sent Ctrl-C during the given steps."""
    from keras_gln.train.budget import Position

    count_step = Position.count_step

    def arrange(*steps):
        def count_and_signal(position, seconds):
            count_step(position, seconds)
            if position.steps + 1 in steps:
                signal.raise_signal(signal.SIGINT)

        monkeypatch.setattr(Position, "count_step", count_and_signal)

    return arrange


def test_a_run_resumes_within_each_stage_and_between_them(gln, faces, tmp_path, stop_at):
    arguments = ["fit", "--arch", "gln4", "--scale", 8, "--data", faces, "--recipe", "adam"]
    arguments += ["--steps", 10, "--batch-size", 1, "--adversarial", "--discriminator-steps", 1]
    assert gln(*arguments, "--out", "calm").status == 0
    stop_at(3, 7, 9)
    assert [gln(*arguments, "--out", "run").status for _ in range(4)] == [130, 130, 130, 0]
    np.testing.assert_allclose(
        weights_in(tmp_path / "run"), weights_in(tmp_path / "calm"), atol=1e-6
    )


def test_a_full_disk_leaves_the_last_checkpoint_whole(gln, faces, tiny, tmp_path, stop_at):
    arguments = ["fit", "--init", tiny, "--data", faces, "--steps", 6, "--out", "run"]
    stop_at(2)
    assert gln(*arguments).status == 130
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        finished = gln(*arguments)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert finished.status == 1
    assert "File too large" in finished.errors[-1]
    assert saved_steps(tmp_path / "run") == 2
    assert gln(*arguments).status == 0
    assert record(tmp_path / "run")["steps"] == 6


def test_a_folder_serves_one_run_only(gln, faces, tiny, tmp_path, stop_at):
    shutil.copytree(faces, "faces")
    arguments = ["fit", "--init", tiny, "--steps", 3, "--recipe", "adam", "--out", "run"]
    stop_at(2)
    assert gln(*arguments, "--data", faces).status == 130
    with FileLock("run/.lock"):
        assert gln(*arguments, "--data", faces).failed_with("in use")
    assert gln(*arguments, "--data", faces, "--seed", 1).failed_with("other settings", "--seed")
    assert gln(*arguments, "--data", "faces").status == 0  # the same pictures, moved

    saved = Path("run/model.keras").read_bytes()
    again = gln(*arguments, "--data", faces)
    assert (again.status, again.errors) == (0, ["gln: run is already finished"])
    shutil.rmtree("faces/person0")
    shutil.rmtree("faces/person1")
    assert gln(*arguments, "--data", "faces").failed_with("other settings", "--data")
    Path("run/run.json").unlink()
    assert gln(*arguments, "--data", faces).failed_with("already holds a trained model")
    assert Path("run/model.keras").read_bytes() == saved


def test_a_damaged_checkpoint_is_named_and_kept(gln, faces, tiny, stop_at):
    arguments = ["fit", "--init", tiny, "--data", faces, "--recipe", "adam", "--out", "run"]
    stop_at(2)
    assert gln(*arguments).status == 130
    Path("run/checkpoint.npz").write_bytes(b"PK")
    assert gln(*arguments).failed_with("checkpoint.npz", "damaged")
    assert Path("run/checkpoint.npz").read_bytes() == b"PK"


def test_a_checkpoint_of_format_1_still_resumes(gln):
    shutil.copytree(Path(__file__).with_name("format-1"), ".", dirs_exist_ok=True)
    arguments = ["fit", "--init", "start.keras", "--data", "faces", "--steps", 20]
    assert "from step 15" in gln(*arguments, "--learning-rate", 0.01, "--out", "run").errors[0]
    assert record(Path("run"))["steps"] == 20
    assert np.abs(weights_in(Path("run")) - np.load("final-weights.npy")).mean() < 2e-4
