import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from references import blur_and_sample, largest_difference

from keras_gln import Camera
from keras_gln.data.camera import random_camera

BICUBIC = Image.Resampling.BICUBIC


def shoot(camera, face, scale):
    return camera.shoot(np.asarray(face), scale, np.random.default_rng(0)) * 255


@pytest.mark.parametrize(("scale", "sigma"), [(4, 1.2), (8, 2.4)])
def test_the_default_is_the_papers_blur(scale, sigma):
    face = np.random.default_rng(0).integers(256, size=(128, 128), dtype=np.uint8)
    assert (
        largest_difference(shoot(Camera(), face, scale), blur_and_sample(face, scale, sigma))
        < 0.501
    )


def test_jpeg_is_what_pillow_saves(truth):
    grey, saved = truth.convert("L"), io.BytesIO()
    grey.resize((32, 32)).save(saved, "JPEG", quality=60)
    assert (
        largest_difference(
            shoot(Camera(resampler=BICUBIC, jpeg_quality=60), grey, 4), Image.open(saved)
        )
        < 1e-3
    )


def test_no_blur_at_all_reads_the_middle_of_each_block(truth):
    grey = np.asarray(truth.convert("L"))
    middles = grey.reshape(32, 4, 32, 4)[:, 1:3, :, 1:3].mean((1, 3))
    assert largest_difference(shoot(Camera(blur=0), grey, 4), middles) < 0.501


def test_noise_is_in_grey_levels():
    assert shoot(Camera(noise=5), np.full((128, 128), 100, np.uint8), 4).std() == pytest.approx(
        5, abs=0.3
    )


@given(seed=st.integers(0, 2**32), scale=st.sampled_from([4, 8]))
def test_no_camera_moves_the_picture(seed, scale):
    across = np.linspace(-1, 1, 128)
    spot = np.round(40 + 180 * np.exp(-8 * (across[:, None] ** 2 + across**2))).astype(np.uint8)
    small = shoot(random_camera(np.random.default_rng(seed)), spot, scale)
    assert small.shape == (128 // scale, 128 // scale)
    bright = np.clip(small - 100, 0, None)
    for profile in (bright.sum(0), bright.sum(1)):
        centre = np.average(np.arange(len(profile)), weights=profile)
        assert centre == pytest.approx((len(profile) - 1) / 2, abs=0.25)
