"""Runs that the last release began and did not finish.

In `face` and `lattice`, each large array was cut down to a repeating pattern, so that it
compresses. `result.npy` is a sample of what that release's network then drew.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from runs import flat, record, saved_steps

import keras_gln
from keras_gln.train.chief import Chief

COMMANDS = {
    "face": "--arch face --recipe adam --steps 5 --batch-size 2",
    "lattice": "--arch gln4 --scale 8 --steps 5 --batch-size 2",
    "tuned": "--init start.keras --steps 20 --learning-rate 0.01",
}


@pytest.fixture
def resume(gln):
    shutil.copytree(Path(__file__).with_name("format-1"), ".", dirs_exist_ok=True)
    return lambda run: gln("fit", "--data", "faces", "--out", run, *COMMANDS[run].split())


@pytest.mark.parametrize("run", ["face", "lattice"])
def test_a_network_or_stage_that_is_gone_goes_on_from_what_it_had_learned(
    resume, run, monkeypatch, stop_at
):
    review, drawn = Chief.review, []

    def draw_and_review(chief):
        model = chief._model
        small = np.random.default_rng(0).random((2, *model.input_shape[1:]), np.float32)
        drawn.append(model(small).numpy()[0, ::5, ::5, 0])
        return review(chief)

    monkeypatch.setattr(Chief, "review", draw_and_review)
    original = Path(run, "checkpoint.npz").read_bytes()
    stop_at(4)
    stopped = resume(run)
    assert (stopped.status, saved_steps(Path(run))) == (130, 4)
    assert "from step 3" in stopped.errors[0]
    assert "earlier release" in stopped.errors[1]
    np.testing.assert_allclose(drawn[0], np.load(f"{run}/result.npy"), atol=1e-4, rtol=1e-4)

    assert resume(run).status == 0
    assert record(Path(run))["steps"] == 5
    assert keras_gln.load(f"{run}/model.keras").output_shape == (None, 128, 128, 1)
    assert Path(run, "checkpoint-format-1.npz").read_bytes() == original


def test_a_fine_tune_goes_on_from_its_weights(resume, stop_at):
    def saved_weights():
        with np.load("tuned/checkpoint.npz") as saved:
            return flat(saved[f"arr_{number}"] for number in range(4))

    start, stopped = flat(keras_gln.load("start.keras").get_weights()), saved_weights()
    stop_at(16)
    assert "from step 15" in resume("tuned").errors[0]
    assert 0 < np.abs(saved_weights() - stopped).mean() < np.abs(stopped - start).mean() / 5
    assert resume("tuned").status == 0
    assert record(Path("tuned"))["steps"] == 20
