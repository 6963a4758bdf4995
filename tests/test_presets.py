"""Every preset is held to these, unasked."""

import numpy as np
import pytest
from keras_gln.models.face import face_network
from keras_gln.presets.compact import write_compact
from PIL import Image, ImageFilter
from references import blur_and_sample, largest_difference, psnr
from scipy import ndimage

import keras_gln
from keras_gln.presets.cards import cards
from keras_gln.runtime.engine import LocalEngine

DEFAULTS = [name for name in cards() if name.startswith(("face", "photo"))]


@pytest.mark.parametrize("name", cards())
def test_a_preset_matches_its_card_and_beats_bicubic_on_a_new_face(name, truth):
    card, model = cards()[name], keras_gln.load(name)
    assert model.count_params() == card.parameters
    grey, blur = truth.convert("L"), 0.4 if "whole" in card.psnr else 0.3
    small = Image.fromarray(
        blur_and_sample(grey, card.scale, blur * card.scale).round().astype(np.uint8)
    )
    result = keras_gln.upscale(small, aligned=True, model=name)
    assert psnr(grey, result) > psnr(grey, small.resize((128, 128))) + 1


@pytest.mark.parametrize("name", DEFAULTS)
def test_a_default_preset_is_small_and_keeps_flat_pictures_flat(name):
    assert cards()[name].model_path.stat().st_size < 8e6
    flat = [
        np.full((side, side, 3), level, np.uint8)
        for side in (13, 32, 45)
        for level in (0, 7, (200, 90, 30), 255)
    ]
    for picture, result in zip(flat, keras_gln.Upscaler(model=name).map(flat), strict=True):
        assert (result == picture[0, 0]).all()


@pytest.mark.parametrize("name", DEFAULTS)
def test_bfloat16_costs_under_a_twentieth_of_a_decibel(name, truth):
    model, grey = keras_gln.load(name), truth.convert("L")
    small = (
        np.asarray(grey.resize([128 // cards()[name].scale] * 2), np.float32)[None, ..., None] / 255
    )
    narrow, wide = (
        LocalEngine(model, bfloat16)(small)[0, ..., 0] * 255 for bfloat16 in (True, False)
    )
    assert largest_difference(narrow, wide) > 0
    assert psnr(grey, narrow) == pytest.approx(psnr(grey, wide), abs=0.05)


@pytest.mark.parametrize("name", cards())
def test_bfloat16_is_picked_only_where_it_cannot_be_seen(name, truth, monkeypatch):
    monkeypatch.setattr("keras_gln.runtime.engine.has_bfloat16", lambda: True)
    model, side = keras_gln.load(name), 128 // cards()[name].scale
    small = np.asarray(truth.convert("L").resize((side, side)), np.float32)[None, ..., None] / 255
    picked = LocalEngine(model)
    assert picked.bfloat16 == (name in DEFAULTS)
    assert np.std(picked(small) - LocalEngine(model, bfloat16=False)(small)) < 0.4 / 255


def test_a_face_that_is_out_of_focus_is_not_sharpened_into_another(truth):
    soft = truth.convert("L").filter(ImageFilter.GaussianBlur(1.5))
    small = soft.resize((32, 32))
    assert psnr(soft, keras_gln.upscale(small, aligned=True)) > psnr(soft, small.resize((128, 128)))


@pytest.mark.parametrize("scale", [4, 8])
def test_a_sharp_preset_has_more_fine_detail_than_its_plain_twin(truth, scale):
    small = truth.convert("L").resize([128 // scale] * 2)
    plain, sharp, true = (
        ndimage.laplace(np.asarray(face, float)).var()
        for face in (
            keras_gln.upscale(small, scale),
            keras_gln.upscale(small, scale, strength=1),
            truth.convert("L"),
        )
    )
    assert 1.1 * plain < sharp < true


def test_a_compact_file_is_half_the_size_and_all_but_the_same(tmp_path):
    model = face_network(4)
    model.save(tmp_path / "full.keras")
    write_compact(tmp_path / "full.keras", tmp_path / "compact.keras")
    assert (tmp_path / "compact.keras").stat().st_size < 0.55 * (
        tmp_path / "full.keras"
    ).stat().st_size
    for before, after in zip(
        model.get_weights(), keras_gln.load(tmp_path / "compact.keras").get_weights(), strict=True
    ):
        np.testing.assert_allclose(after, before, rtol=1e-3, atol=1e-7)
