import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from PIL import Image
from references import largest_difference
from toys import interpolator

import keras_gln
from keras_gln.models import paper, twostep
from keras_gln.models.registry import architectures
from keras_gln.models.specs import spec_of
from keras_gln.spec import Spec

FORMAT_1 = Path(__file__).with_name("format-1")


def noise(side, channels):
    return np.random.default_rng(0).random((1, side, side, channels), np.float32)


@pytest.mark.parametrize("name", architectures())
def test_every_architecture_does_what_its_spec_says(name):
    model = architectures()[name].build(8)
    spec = spec_of(model)
    side = spec.legal(5)
    assert (spec.architecture, spec.scale) == (name, 8)
    assert model(noise(side, spec.channels)).shape == (1, 8 * side, 8 * side, spec.channels)


def test_a_spec_survives_renaming_and_a_keras_that_lacks_this_package(tmp_path):
    expected = {}
    for name in ("face", "gln4"):
        model = architectures()[name].build(8)
        model.name = "mine"
        model.save(tmp_path / f"{name}.keras")
        expected[name] = spec_of(model), model(noise(16, model.input_shape[-1])).numpy()
    program = """
import keras, numpy as np, pathlib, sys
for path in list(pathlib.Path().glob("*.keras")):
    model = keras.saving.load_model(path)
    small = np.random.default_rng(0).random((1, 16, 16, model.input_shape[-1]), np.float32)
    np.save(path.stem, model(small))
    model.save(path)
assert "keras_gln" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    for name, (spec, result) in expected.items():
        assert spec_of(keras_gln.load(tmp_path / f"{name}.keras")) == spec
        np.testing.assert_allclose(np.load(tmp_path / f"{name}.npy"), result, atol=1e-5)


def test_a_model_without_a_spec_is_measured():
    assert spec_of(interpolator(8, 24, 3)) == Spec(8, 3, 24, 3, fixed=True, heads_only=True)
    assert spec_of(interpolator(4)) == Spec(4, 1, 192, 2)


def test_a_model_built_on_a_preset_keeps_that_presets_size_rule():
    preset, small = keras_gln.load("face-x4"), keras.Input((None, None, 3))
    spec = spec_of(preset)
    assert spec_of(keras.Model(small, 0.9 * preset(small))) == spec
    assert spec_of(keras.Model(preset.input, 0.9 * preset.output)) == spec


def test_a_luma_model_of_format_1_gives_what_it_gave(small):
    result = keras_gln.upscale(small, aligned=True, model=FORMAT_1 / "photo-x4.keras")
    assert largest_difference(result, Image.open(FORMAT_1 / "photo-x4.png")) <= 1


def test_the_papers_networks_of_format_1_get_their_specs(tmp_path):
    small = keras.Input((None, None, 1))
    two_steps = twostep.Components()(twostep.generic_network(4)(small))
    unlabelled = {
        "twostep": keras.Model(small, two_steps, name="twostep_x4"),
        "gln4": paper.gln(4, 4),
    }
    for name, model in unlabelled.items():
        model.save(tmp_path / "old.keras")
        wanted = spec_of(architectures()[name].build(4))
        assert spec_of(keras_gln.load(tmp_path / "old.keras")) == wanted


def test_a_damaged_file_is_not_called_missing(tmp_path):
    (tmp_path / "cut.keras").write_bytes((FORMAT_1 / "photo-x4.keras").read_bytes()[:5000])
    with pytest.raises(keras_gln.InputError, match=r"cut\.keras: damaged"):
        keras_gln.load(tmp_path / "cut.keras")
