"""Runs that version 0.1 began and did not finish.

In `face` and `lattice`, each large array was cut down to a repeating pattern, so that it
compresses. `result.npy` is a sample of what that version's network then gave.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from runs import flat, record, saved_steps

import keras_gln
from keras_gln.media.atomic import atomic_path
from keras_gln.train import folder
from keras_gln.train.chief import Chief
from keras_gln.train.feed import Feed

ORIGINAL = "checkpoint-format-1.npz"
COMMANDS = {
    "face": "--arch face --recipe adam --steps 5 --batch-size 2",
    "lattice": "--arch gln4 --scale 8 --steps 5 --batch-size 2",
    "tuned": "--init start.keras --steps 20 --learning-rate 0.01",
}


@pytest.fixture
def resume(gln):
    shutil.copytree(Path(__file__).with_name("format-1"), ".", dirs_exist_ok=True)
    return lambda run, *more: gln(
        "fit", "--data", "faces", "--out", run, *COMMANDS[run].split(), *more
    )


@pytest.mark.parametrize("run", ["face", "lattice"])
def test_a_network_or_stage_that_is_gone_goes_on_from_what_it_had_learned(
    resume, run, monkeypatch, stop_at
):
    review, results = Chief.review, []

    def predict_and_review(chief):
        model = chief._model
        small = np.random.default_rng(0).random((2, *model.input_shape[1:]), np.float32)
        results.append(model(small).numpy()[0, ::5, ::5, 0])
        return review(chief)

    monkeypatch.setattr(Chief, "review", predict_and_review)
    original = Path(run, "checkpoint.npz").read_bytes()
    stop_at(4)
    stopped = resume(run)
    assert (stopped.status, saved_steps(Path(run))) == (130, 4)
    assert "earlier release" in stopped.errors[0]
    assert "from step 3" in stopped.errors[1]
    assert record(Path(run))["format"] == 2
    np.testing.assert_allclose(results[0], np.load(f"{run}/result.npy"), atol=1e-4, rtol=1e-4)

    finished = resume(run)
    assert finished.status == 0
    assert "from step 4" in finished.errors[0]
    assert record(Path(run))["steps"] == 5
    assert keras_gln.load(f"{run}/model.keras").output_shape == (None, 128, 128, 1)
    assert Path(run, ORIGINAL).read_bytes() == original


def test_a_fine_tune_goes_on_from_its_weights(resume, stop_at):
    def saved_weights():
        with np.load("tuned/checkpoint.npz") as saved:
            return flat(saved[f"arr_{number}"] for number in range(4))

    start, stopped = flat(keras_gln.load("start.keras").get_weights()), saved_weights()
    stop_at(16)
    assert "from step 15" in resume("tuned").errors[1]
    assert 0 < np.abs(saved_weights() - stopped).mean() < np.abs(stopped - start).mean() / 5
    assert resume("tuned").status == 0
    assert record(Path("tuned"))["steps"] == 20


class KilledError(Exception):
    pass


def die(*_, **__):
    raise KilledError


@pytest.mark.parametrize("run", ["face", "tuned"])
def test_a_migration_that_is_cut_short_at_any_file_ends_the_same(resume, run, monkeypatch):
    def migrate(files):
        """What is in the folder after a process has written so many files, and died."""
        writers = iter([atomic_path] * files)
        with monkeypatch.context() as patch:
            patch.setattr(Feed, "__init__", die)
            patch.setattr(folder, "atomic_path", lambda *a, **k: next(writers, die)(*a, **k))
            with pytest.raises(KilledError):
                resume(run)
        with np.load(f"{run}/checkpoint.npz") as saved:
            return record(Path(run)), dict(saved), Path(run, ORIGINAL).exists()

    shutil.copytree(run, "untouched")
    at_once = migrate(files=3)
    shutil.rmtree(run)
    shutil.copytree("untouched", run)
    *cut_short, in_steps = (migrate(files) for files in (0, 1, 1, 1))
    assert [each[0]["format"] for each in cut_short] == [1, 1, 1]
    np.testing.assert_equal(in_steps, at_once)
    assert Path(run, ORIGINAL).read_bytes() == Path("untouched/checkpoint.npz").read_bytes()


def test_another_command_is_refused_and_migrates_nothing(resume):
    before = Path("tuned/checkpoint.npz").read_bytes()
    assert resume("tuned", "--seed", 1).failed_with("other settings")
    assert record(Path("tuned"))["format"] == 1
    assert Path("tuned/checkpoint.npz").read_bytes() == before
