"""Every preset is held to these, unasked."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from references import blur_and_sample, largest_difference, psnr
from scipy import ndimage

import keras_gln
from keras_gln.models.specs import spec_of
from keras_gln.presets.cards import cards
from keras_gln.runtime.local import open_model

COLOUR = [name for name in cards() if name.startswith(("large", "face", "photo"))]
# Every fifth row and third column, from the JAX definition that the weights were trained in.
REFERENCE = dict(np.load(Path(__file__).with_name("reference-outputs.npz")))


@pytest.mark.parametrize("name", cards())
def test_a_preset_matches_its_card_its_reference_and_its_graph(name, truth):
    card, model, engine = cards()[name], keras_gln.load(name), open_model(name)
    spec = spec_of(model)
    assert model.count_params() == card.parameters
    assert (spec, spec.scale, spec.architecture) == (engine.spec, card.scale, card.architecture)
    if name in COLOUR:
        result = model(REFERENCE["input"][None] / np.float32(255)).numpy()
        assert largest_difference(result[0, ::5, ::3], REFERENCE[name]) < 1e-5
    small = truth.convert("RGB" if spec.channels == 3 else "L").resize([128 // spec.scale] * 2)
    given = np.atleast_3d(small)[None] / np.float32(255)
    error = np.sqrt(np.mean((engine(given) - model(given).numpy()) ** 2)) * 255
    assert error < {"int8": 1.5, "float16": 0.05}[card.precision]


@pytest.mark.parametrize("name", cards())
def test_a_preset_beats_bicubic_on_a_new_face(name, truth):
    scale, grey = cards()[name].scale, truth.convert("L")
    sigma = scale * (0.4 if name == "twostep-x4" else 0.3)
    small = Image.fromarray(blur_and_sample(grey, scale, sigma).round().astype(np.uint8))
    result = keras_gln.upscale(small, aligned=True, model=name)
    assert psnr(grey, result) > psnr(grey, small.resize((128, 128))) + 1


@pytest.mark.parametrize("name", COLOUR)
def test_a_flat_picture_stays_flat(name):
    flat = [
        np.full((side, side + 1, 3), level, np.uint8)
        for side in (1, 13)
        for level in (0, 7, (200, 90, 30), 255)
    ]
    for picture, result in zip(flat, keras_gln.Upscaler(model=name).map(flat), strict=True):
        assert (result == picture[0, 0]).all()


@pytest.mark.parametrize("scale", [4, 8])
@pytest.mark.parametrize("tint", [(1, 1, 1), (1, 0.85, 0.6), (0.3, 0.5, 1)])
def test_a_results_overall_colour_is_its_inputs(truth, scale, tint):
    small = np.asarray(truth.resize([128 // scale] * 2)) / 255 * tint
    result = keras_gln.upscale(small, scale)
    assert largest_difference(result.mean((0, 1)), small.mean((0, 1))) < 1 / 255


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("scale", [4, 8])
def test_a_sharp_preset_has_more_fine_detail_than_the_plain_one(truth, scale, fast):
    small = truth.resize([128 // scale] * 2)
    faces = [keras_gln.upscale(small, scale, strength=share, fast=fast) for share in (0, 1)]
    plain, sharp, true = (
        ndimage.laplace(np.asarray(face.convert("L"), float)).var() for face in (*faces, truth)
    )
    assert 1.3 * plain < sharp < true
