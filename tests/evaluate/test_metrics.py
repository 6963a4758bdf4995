import numpy as np
import pytest
from references import psnr
from scipy import ndimage

from keras_gln.evaluate.metrics import ifc, nqm, wpsnr


@pytest.fixture(scope="module")
def face(truth):
    return np.asarray(truth.convert("L"), float)


def noise(sigma):
    return np.random.default_rng(0).normal(0, sigma, (128, 128))


def grating(cycles, amplitude):
    return amplitude * np.tile(np.cos(2 * np.pi * cycles * np.arange(128) / 128), (128, 1))


@pytest.mark.parametrize("metric", [ifc, nqm, wpsnr])
def test_more_blur_and_more_noise_score_lower(metric, face):
    for spoil in (lambda n: ndimage.gaussian_filter(face, n), lambda n: face + noise(4 * n)):
        scores = [metric(face, spoil(amount)) for amount in (0, 1, 2, 4)]
        assert (np.diff(scores) < 0).all()


@pytest.mark.parametrize("metric", [ifc, nqm, wpsnr])
@pytest.mark.parametrize("level", [0, 255])
def test_a_flat_picture_has_a_finite_score(metric, level):
    flat = np.full((24, 40), level, np.uint8)
    assert np.isfinite([metric(flat, flat), metric(flat, 255 - flat)]).all()


def test_wpsnr_weights_a_grating_by_the_published_sensitivity(face):
    assert wpsnr(face, face + 5) == pytest.approx(psnr(face, face + 5))
    # At 30 cycles a degree, 2.6 (0.0192 + 3.42) exp(-3.42^1.1) = 0.1870, against a peak of 0.9809.
    spoiled = face + grating(32, 5)
    expected = psnr(face, spoiled) - 20 * np.log10(0.1870 / 0.9809)
    assert wpsnr(face, spoiled) == pytest.approx(expected, abs=0.01)


def test_nqm_is_the_snr_of_visible_bands_and_ignores_the_rest():
    bars = 128 + grating(8, 10)
    assert nqm(bars, 128 + grating(8, 30)) == pytest.approx(10 * np.log10(1 / 4), abs=0.2)
    assert nqm(bars, bars + grating(32, 0.2)) == nqm(bars, bars)  # under the threshold of sight
    assert nqm(bars, 128 + grating(8, 11)) > 35  # masked; its plain SNR is 20 dB


def test_ifc_is_information_and_so_ignores_gain_and_offset(face):
    noisy = face + noise(4)
    assert ifc(face, 0.5 * noisy + 20) == pytest.approx(ifc(face, noisy), rel=1e-3)
    assert ifc(face, 128 + noise(40)) < 0.05 * ifc(face, noisy)


def test_ifc_gains_two_bits_a_coefficient_when_faint_noise_is_halved(face):
    coefficients = sum(2 * (128 // 2**octave // 3 * 3) ** 2 for octave in range(4)) / 128**2
    gained = ifc(face, face + noise(0.005)) - ifc(face, face + noise(0.01))
    assert gained == pytest.approx(2 * coefficients, rel=0.02)


@pytest.mark.parametrize("metric", [ifc, nqm, wpsnr])
def test_a_stack_of_results_scores_as_each_alone(metric, face):
    results = np.stack([face + noise(3), ndimage.gaussian_filter(face, 2)])
    assert metric(face, results) == pytest.approx([metric(face, each) for each in results])
