import re
from pathlib import Path

import keras
import numpy as np
import pytest
from PIL import Image
from references import psnr
from runs import logged, record, tiny_model

import keras_gln
from keras_gln.models import paper
from keras_gln.models.twostep import autoencoders_of, two_step


def test_a_run_learns_and_leaves_its_model_logs_and_sheet(gln, faces, tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_GLN_DATA", str(faces))
    arguments = ["fit", "--arch", "face", "--scale", 8, "--camera", "paper", "--batch-size", 2]
    finished = gln(*arguments, "--steps", 60)
    run = tmp_path / "runs/face_x8"
    assert finished.status == 0
    assert "training on" in finished.errors[0]
    assert "bicubic" in finished.errors[-1]
    assert record(run)["steps"] == 60
    assert record(run)["val_psnr"] > record(run)["bicubic_psnr"] + 0.1
    assert logged(run, "loss").keys() == {1, 21, 41}
    with Image.open(run / "samples.png") as sheet:
        assert sheet.height > 3 * 128
    model = keras_gln.load(run / "model.keras")
    assert model(np.zeros((2, 16, 24, 3), np.float32)).shape == (2, 128, 192, 3)
    assert {layer.compute_dtype for layer in model.layers} == {"float32"}

    saved = (run / "model.keras").read_bytes()
    assert gln(*arguments, "--steps", 1).failed_with("already holds")
    assert (run / "model.keras").read_bytes() == saved


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_the_default_network_is_gln8_and_every_tap_of_it_trains(gln, faces, recipe, monkeypatch):
    monkeypatch.setattr("tensorflow.config.list_physical_devices", lambda *kind: [])
    arguments = ["--scale", 8, "--steps", 5, "--batch-size", 2, "--recipe", recipe]
    finished = gln("fit", "--data", faces, "--out", "run", *arguments)
    assert finished.status == 0
    printed = "\n".join(finished.errors)
    assert "training on the CPU; TensorFlow sees no GPU" in printed
    assert re.search(r"gln8_x8 will take about [\d.]+ minutes.*quicker.*--arch face", printed)
    keras.utils.set_random_seed(0)
    untrained, trained = paper.gln(8), keras_gln.load("run/model.keras")
    for before, after in zip(untrained.get_weights(), trained.get_weights(), strict=True):
        changed = before != after
        assert changed.any(axis=(2, 3)).all() if changed.ndim == 4 else changed.any()


def test_diverging_on_the_last_step_is_a_failure(gln, faces):
    arguments = ["--arch", "gn-only", "--scale", 8, "--recipe", "paper", "--steps", 1]
    finished = gln("fit", "--data", faces, "--learning-rate", 1e30, *arguments)
    assert finished.status == 1
    assert "diverged" in finished.errors[-1]


def test_a_teachers_result_stands_in_for_half_of_the_ground_truth(gln):
    """This teacher answers white, so the first loss is far from the usual one."""
    teacher = tiny_model()
    teacher.set_weights([0 * array for array in teacher.get_weights()])
    keras.Model(teacher.input, 0 * teacher.output + 1).save("white.keras")
    Path("grey").mkdir()
    for name in "ab":
        Image.new("L", (128, 128), 51).save(f"grey/{name}.png")
    teacher.save("nearest.keras")
    arguments = ["--init", "nearest.keras", "--camera", "paper", "--steps", 1, "--out", "run"]
    assert gln("fit", "--data", "grey", "--teacher", "white.keras", *arguments).status == 0
    assert logged(Path("run"), "loss")[1] == pytest.approx(np.log(((1 - 0.2) / 2) ** 2), abs=0.01)


def test_real_pairs_teach_a_model_its_cameras_tint(gln, faces):
    tint = np.array([1.0, 0.8, 0.6])
    for folder in ("sharp", "camera"):
        Path(folder).mkdir()
    for path in faces.rglob("*_0.jpg"):
        sharp = Image.open(path).resize((128, 128))
        tinted = (np.asarray(sharp.resize((16, 16))) * tint).astype(np.uint8)
        sharp.save(f"sharp/{path.stem}.png")
        Image.fromarray(tinted).save(f"camera/{path.stem}.png")
    tiny_model(channels=3, side=None).save("start.keras")
    arguments = ["--init", "start.keras", "--steps", 80, "--learning-rate", 0.05, "--batch-size", 4]
    finished = gln("fit", "--data", "sharp", "--low-res", "camera", "--out", "run", *arguments)
    assert finished.status == 0
    before, after = (
        psnr(sharp, 255 * keras_gln.load(path)(tinted[None] / 255)[0])
        for path in ("start.keras", "run/model.keras")
    )
    assert after > before + 1


def test_a_two_step_run_trains_both_steps_and_keeps_the_atoms_non_negative(gln, faces):
    arguments = ["--arch", "twostep", "--steps", 10, "--batch-size", 2]
    assert gln("fit", "--data", faces, "--out", "run", *arguments).status == 0
    trained, untrained = keras_gln.load("run/model.keras"), autoencoders_of(two_step(4))
    assert trained.get_layer("generic").get_weights()[-2].any()
    for name, network in autoencoders_of(trained).items():
        atoms = network.get_weights()[-1]
        assert atoms.min() >= 0
        assert (atoms != untrained[name].get_weights()[-1]).any()
    assert gln("export", "run/model.keras").failed_with("face detector")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--arch", "vgg"], "no such architecture"),
        (["--generator-steps", 5], "need --adversarial"),
        (["--lpips"], "need --adversarial"),
        (["--recipe", "slow", "--arch", "photo"], "no such recipe"),
        (["--camera", "leica", "--arch", "photo"], "no such camera"),
        (["--camera", "paper", "scene"], "one for each folder"),
        (["--shares", 1, 2], "one number for each folder"),
        (["--init", "photo-x4", "--scale", 8], "x4 model"),
        (["--init", "photo-x4", "--arch", "face"], "not a face network"),
        (["--transfer", "photo-x4", "--arch", "face"], "do not fit"),
        (["--teacher", "face-x8", "--arch", "photo"], "x8 model"),
        (["--teacher", "photo-x4", "--arch", "twostep"], "one takes RGB"),
        (["--data", "nowhere", "--arch", "photo"], "no such folder"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(
    gln, faces, tmp_path, arguments, cause
):
    assert gln("fit", "--data", faces, *arguments).failed_with(cause)
    assert not list(tmp_path.iterdir())


def test_small_pictures_are_refused_as_ground_truth(gln, small, tiny):
    Path("faces").mkdir()
    for name in "abc":
        small.save(f"faces/{name}.png")
    assert gln("fit", "--init", tiny, "--data", "faces").failed_with("faces", "pixels")
    assert not Path("runs").exists()
