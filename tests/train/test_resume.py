import resource
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from runs import finish, record, saved_steps, start, wait_for_step, weights_in

STEPS = 160
OFTEN = "chief.CHECKPOINT_SECONDS, chief.TRAINING_TO_CHECKPOINT = 0, 1"


def test_a_run_that_dies_again_and_again_ends_like_an_undisturbed_one(gln, faces, tiny, tmp_path):
    arguments = ["--init", tiny, "--data", faces, "--steps", STEPS, "--batch-size", 2]
    arguments += ["--adversarial", "--discriminator-steps", 3, "--generator-steps", 4]
    assert gln("fit", *arguments, "--out", "calm").status == 0

    run, rng = tmp_path / "run", np.random.default_rng(0)
    for number in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL):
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
    np.testing.assert_allclose(
        weights_in(run / "model.keras"), weights_in("calm/model.keras"), atol=1e-5
    )
    assert {path.name for path in run.glob("*.*")} <= {
        ".lock",
        "before-adversarial.keras",
        "model.keras",
        "run.json",
        "samples.png",
    }


@pytest.mark.usefixtures("tiny_architectures")
def test_a_run_resumes_within_each_stage_and_between_them(gln, faces, tmp_path, stop_at):
    arguments = ["fit", "--arch", "tiny-colour", "--data", faces]
    arguments += ["--steps", 10, "--batch-size", 2, "--adversarial", "--discriminator-steps", 1]
    assert gln(*arguments, "--out", "calm").status == 0
    stop_at(3, 8, 9)
    assert [gln(*arguments, "--out", "run").status for _ in range(4)] == [130, 130, 130, 0]
    np.testing.assert_allclose(
        weights_in("run/model.keras"), weights_in("calm/model.keras"), atol=1e-6
    )


def test_a_full_disk_leaves_the_last_checkpoint_whole(gln, faces, tiny, tmp_path, stop_at):
    arguments = ["fit", "--init", tiny, "--data", faces, "--steps", 6, "--out", "run"]
    stop_at(2)
    assert gln(*arguments).status == 130
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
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
