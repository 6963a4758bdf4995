import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest
import tensorflow as tf
from references import largest_difference
from toys import interpolator

import keras_gln
from keras_gln import InputError, upscale
from keras_gln.runtime.litert import LiteEngine
from keras_gln.runtime.local import open_model
from keras_gln.runtime.tensorflow import TensorFlowEngine

WITHOUT_TENSORFLOW = "assert not {'tensorflow', 'keras'} & sys.modules.keys()"


def run_program(program, folder):
    command = [sys.executable, "-c", f"import sys, numpy as np, keras_gln\n{program}"]
    finished = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert (finished.returncode, finished.stderr) == (0, "")


def linear(lift):
    small = keras.Input((None, None, 3))
    blocks = keras.ops.concatenate([small + lift] * 16, axis=-1)
    return keras.Model(small, keras.ops.depth_to_space(blocks, 4))


def test_presets_run_silently_and_without_tensorflow(photo, portrait, tmp_path):
    photo.save(tmp_path / "photo.png")
    portrait.resize((62, 62)).save(tmp_path / "portrait.png")
    program = """
assert len(keras_gln.find_faces("photo.png")) == 3
keras_gln.upscale("photo.png", fast=True)
for model in (None, "twostep-x4"):
    keras_gln.upscale("portrait.png", model=model)
keras_gln.upscale(np.zeros((16, 16)), model="paper-x8")
"""
    run_program(program + WITHOUT_TENSORFLOW, tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="only there is forking the default")
def test_a_pool_can_be_forked_after_a_call(photo, tmp_path):
    np.save(tmp_path / "photo.npy", photo)
    program = """
import multiprocessing
photo = np.load("photo.npy")
first = keras_gln.upscale(photo)
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert all((each == first).all() for each in pool.map(keras_gln.upscale, [photo] * 2))
"""
    run_program(program, tmp_path)


def test_threads_can_share_an_upscaler(truth):
    heads, upscaler = (
        [truth.resize((n, n + 2)) for n in range(20, 44)],
        keras_gln.Upscaler(fast=True),
    )
    with ThreadPoolExecutor(6) as pool:
        for shared, alone in zip(pool.map(upscaler, heads), map(upscaler, heads), strict=True):
            np.testing.assert_array_equal(shared, alone)


def test_a_users_file_is_converted_once_and_known_by_its_content(small, tmp_path):
    keras_gln.load("face-x4").save(tmp_path / "mine.keras")
    result = upscale(small, model=tmp_path / "mine.keras")
    np.testing.assert_array_equal(result, upscale(small, model="face-x4"))
    shutil.copy(tmp_path / "mine.keras", tmp_path / "copy.keras")
    program = "keras_gln.upscale(np.zeros((9, 9)), model='copy.keras')\n"
    run_program(program + WITHOUT_TENSORFLOW, tmp_path)


def test_a_model_is_run_as_it_is_now(tmp_path):
    grey, path = np.full((8, 8), 0.5), tmp_path / "model.keras"
    for lift in (0.1, 0.2):
        linear(lift).save(path)
        for model in (path, linear(lift)):
            assert upscale(grey, model=model) == pytest.approx(np.full((32, 32), 0.5 + lift))


def test_a_damaged_or_unwritable_cache_costs_only_time(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    model = linear(0.1)
    open_model(model)
    (cached,) = tmp_path.rglob("*.npz")
    cached.write_bytes(cached.read_bytes()[:99])
    assert isinstance(open_model(model), LiteEngine)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cached))
    assert isinstance(open_model(model), LiteEngine)


def test_a_model_that_int8_would_spoil_stays_exact():
    small = keras.Input((16, 16, 1))
    carried = keras.layers.Conv2D(2048, 1, use_bias=False)(small)
    model = keras.Model(
        small, keras.ops.depth_to_space(keras.layers.Conv2D(64, 1)(carried), 8) * 900
    )
    given = np.random.default_rng(0).random((1, 16, 16, 1), np.float32)
    engine = open_model(model)
    assert isinstance(engine, LiteEngine)
    assert largest_difference(engine(given), model(given)) < 0.1 / 255


def test_a_model_that_does_not_convert_runs_in_tensorflow_without_a_word(capfd):
    assert isinstance(open_model(interpolator(4)), TensorFlowEngine)
    assert "Bicubic" not in "".join(capfd.readouterr())


def test_a_model_that_gives_nan_is_an_error(small):
    with pytest.raises(InputError, match="NaN"):
        upscale(small, model=linear(float("nan")))


@pytest.mark.skipif(tf.config.list_physical_devices("GPU") != [], reason="this machine has one")
def test_asking_for_a_missing_gpu_is_an_error(small):
    with pytest.raises(InputError, match="no GPU"):
        upscale(small, fast=True, device="gpu")
