"""Faces that cover more pixels than they have: soft, once enlarged or turned."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter
from PIL.Image import Resampling
from references import psnr
from skimage import data

from keras_gln import Upscaler, find_faces, upscale

KERNELS = [Resampling.NEAREST, Resampling.BILINEAR, Resampling.BICUBIC]


@pytest.fixture(scope="module")
def sharp():
    """A head of 176 pixels that has them all."""
    return Image.fromarray(data.astronaut()[24:200, 137:313])


def compressed(picture, quality):
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=quality)
    return Image.open(file)


def once_enlarged(picture, side, kernel):
    return compressed(picture.resize((side, side)), 92).resize(picture.size, kernel)


def restored(picture, **options):
    return upscale(picture, 1, strength=0, **options)


def resolution_of(head):
    upscaler = Upscaler(1, fast=True)
    (result,) = upscaler.results([head])
    return result.faces[0].resolution


@given(side=st.integers(16, 56), kernel=st.sampled_from(KERNELS), cut=st.integers(0, 9))
def test_the_size_that_a_head_was_enlarged_from_is_found(sharp, side, kernel, cut):
    head = once_enlarged(sharp, side, kernel).crop((cut, cut // 2, 176, 176 - cut + cut // 2))
    assert resolution_of(head) == pytest.approx(side * head.width / 176, rel=0.03)


@pytest.mark.parametrize("kernel", [Resampling.NEAREST, Resampling.BICUBIC])
def test_it_is_found_through_later_compression(sharp, kernel):
    head = compressed(once_enlarged(sharp, 35, kernel), 80)
    assert resolution_of(head) == pytest.approx(35, rel=0.03)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_once_enlarged_head_comes_out_like_its_original(sharp, kernel):
    original = sharp.resize((44, 44))
    result = restored(original.resize(sharp.size, kernel), aligned=True)
    assert psnr(upscale(original, aligned=True, strength=0), result) > 36


@pytest.mark.parametrize("grain", [0, 4])
def test_a_soft_head_is_sharpened(sharp, grain):
    noise = np.random.default_rng(0).normal(0, grain, (176, 176, 1))
    soft = (sharp.filter(ImageFilter.GaussianBlur(2.2)) + noise).clip(0, 255).astype(np.uint8)
    assert psnr(sharp, restored(soft)) > psnr(sharp, soft) + 1.5


@pytest.mark.parametrize("quality", [100, 50, 15])
@pytest.mark.parametrize("aligned", [False, True])
def test_a_sharp_head_is_left_alone_whatever_jpeg_did(sharp, quality, aligned):
    head = compressed(sharp, quality)
    np.testing.assert_array_equal(restored(head, aligned=aligned), head)


@pytest.mark.parametrize("kernel", [Resampling.NEAREST, Resampling.BICUBIC])
def test_a_coarse_face_in_a_sharp_photo_gains_and_its_surroundings_lose_nothing(sharp, kernel):
    ground, coarse = data.coffee()[:330, :360], once_enlarged(sharp, 37, kernel)
    photo, place = ground.copy(), np.s_[71:247, 90:266]
    photo[place] = coarse
    (face,) = find_faces(photo)
    assert face.resolution == pytest.approx(37 * 1.5 * np.sqrt(face.box[2:].prod()) / 176, rel=0.03)
    result = restored(photo)
    assert psnr(sharp, result[place]) > psnr(sharp, coarse) + 1.5
    result[place] = ground[place]
    assert psnr(ground, result) > 42


def test_a_sharp_caption_on_a_soft_head_stays_sharp(sharp):
    soft = np.array(sharp.filter(ImageFilter.GaussianBlur(2.5)))
    soft[-20:] = data.page()[20:40, :176, None]
    result = restored(soft, aligned=True)
    assert psnr(soft[-16:], result[-16:]) > 35
    assert (
        psnr(np.asarray(sharp)[:-30], result[:-30]) > psnr(np.asarray(sharp)[:-30], soft[:-30]) + 1
    )


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_face_comes_out_as_well_as_an_upright_one(portrait, turns):
    truth, small = (np.asarray(portrait.resize((side, side))) for side in (240, 60))
    upright = upscale(small, strength=0)
    turned = np.rot90(upscale(np.rot90(small, turns), strength=0), -turns)
    face = np.s_[60:180, 60:180]
    assert psnr(truth[face], turned[face]) > psnr(truth[face], upright[face]) - 0.2


@pytest.mark.parametrize(
    ("side", "quality", "doubtful"),
    [
        (20, 100, True),
        (24, 100, False),
        (24, 90, True),
        (32, 92, False),
        (32, 75, True),
        (48, 50, False),
    ],
)
def test_a_face_is_doubtful_by_its_size_and_its_compression(sharp, side, quality, doubtful):
    upscaler = Upscaler(fast=True)
    (result,) = upscaler.results([compressed(sharp.resize((side, side)), quality)])
    assert result.faces[0].trusted is not doubtful
