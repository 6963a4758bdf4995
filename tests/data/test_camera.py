import io
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from references import blur_and_sample, largest_difference
from scipy import ndimage

from keras_gln import Camera, InputError
from keras_gln.data.camera import harsh_camera, mild_camera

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


def through_jpeg(picture, quality):
    picture.save(saved := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(saved)


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_jpeg_is_what_pillow_saves(truth, mode):
    face = truth.convert(mode)
    small = shoot(Camera(resampler=BICUBIC, jpeg_quality=60), face, 4)
    assert largest_difference(small, through_jpeg(face.resize((32, 32)), 60)) < 1e-3


def test_an_offset_picture_is_a_crop_of_a_larger_jpeg(truth):
    larger = np.pad(truth.resize((32, 32)), ((3, 0), (9, 0), (0, 0)), "symmetric")
    expected = np.asarray(through_jpeg(Image.fromarray(larger), 40))[3:, 9:]
    camera = Camera(resampler=BICUBIC, jpeg_quality=40, jpeg_offset=(3, 9))
    assert largest_difference(shoot(camera, truth, 4), expected) < 1e-3


@pytest.mark.parametrize("name", ["NEAREST", "BOX", "BILINEAR", "HAMMING", "BICUBIC", "LANCZOS"])
def test_each_resampler_is_pillows_at_any_size(portrait, name):
    picture, resampler = portrait.crop((0, 0, 199, 130)), Image.Resampling[name]
    small = shoot(Camera(resampler=resampler), picture, 4)
    apart = np.abs(small.round() - picture.resize((49, 32), resampler))
    assert apart.max() <= 1
    assert apart.mean() < 0.01


def test_a_lower_resolution_is_compressed_and_then_enlarged(truth):
    expected = through_jpeg(truth.resize((16, 16)), 90).resize((32, 32))
    camera = Camera(resampler=BICUBIC, resolution=0.5, jpeg_quality=90)
    assert largest_difference(shoot(camera, truth, 4), expected) < 1.001


@pytest.mark.parametrize(
    ("lens", "blur"),
    [
        ({"defocus": 0.7}, lambda face: ndimage.gaussian_filter(face, (2.8, 2.8, 0))),
        ({"shake": 3.25}, lambda face: ndimage.uniform_filter(face, (1, 13, 1))),
        (
            {"shake": 3.25, "shake_degrees": 90},
            lambda face: ndimage.uniform_filter(face, (13, 1, 1)),
        ),
    ],
)
def test_the_lens_blurs_before_the_sampling(truth, lens, blur):
    expected = Image.fromarray(blur(np.asarray(truth, float)).round().astype(np.uint8))
    small = shoot(Camera(resampler=BICUBIC, **lens), truth, 4)
    assert largest_difference(small, expected.resize((32, 32))) < 1.001


def test_sharpening_is_an_unsharp_mask(truth):
    plain = shoot(Camera(), truth, 4)
    expected = plain + 0.5 * (plain - ndimage.gaussian_filter(plain, (1, 1, 0)))
    assert largest_difference(shoot(Camera(sharpening=0.5), truth, 4), expected.clip(0, 255)) < 1.5


def test_only_colour_noise_has_colour():
    flat = np.full((128, 128, 3), 100, np.uint8)
    assert not np.ptp(shoot(Camera(noise=5), flat, 4), axis=-1).any()
    red, green, _ = shoot(Camera(colour_noise=5), flat, 4).T
    assert (red - green).std() == pytest.approx(5 * 2**0.5, abs=0.4)


@pytest.mark.parametrize(
    "setting", [{"noise": -1}, {"shake": np.nan}, {"jpeg_quality": 0}, {"resolution": 0}]
)
def test_an_impossible_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Camera(**setting)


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
    rng = np.random.default_rng(seed)
    lens = replace(harsh_camera(rng), noise=0, colour_noise=0, jpeg_quality=None, shake=0)
    small = shoot(lens if seed % 2 else mild_camera(rng), spot, scale)
    assert small.shape == (128 // scale, 128 // scale)
    bright = np.clip(small - 100, 0, None)
    for profile in (bright.sum(0), bright.sum(1)):
        centre = np.average(np.arange(len(profile)), weights=profile)
        assert centre == pytest.approx((len(profile) - 1) / 2, abs=0.25)


def strongest_period(plane):
    power = np.abs(np.fft.fft2(plane - plane.mean()))
    down, across = np.unravel_index(power.argmax(), power.shape)
    return 1 / np.hypot(*np.fft.fftfreq(len(plane))[[down, across]])


@pytest.mark.parametrize("level", [40, 128, 200])
@pytest.mark.parametrize("shape", [(128, 128), (128, 128, 3)])
def test_printed_dots_have_their_pitch_and_keep_the_tone(level, shape):
    scan = shoot(Camera(halftone=4.7, halftone_degrees=20), np.full(shape, level, np.uint8), 1)
    assert scan.mean() == pytest.approx(level, abs=1)
    assert strongest_period(np.atleast_3d(scan)[..., -1]) == pytest.approx(4.7, rel=0.04)


@pytest.mark.parametrize(
    "texture", [{"grain": 6}, {"stripes": 6}, *({"paper": 6, "paper_axes": n} for n in range(4))]
)
def test_a_scans_textures_are_in_grey_levels(texture):
    scan = shoot(Camera(**texture), np.full((128, 128, 3), 100, np.uint8), 1)
    assert (scan.mean(), scan.std()) == pytest.approx((100, 6), abs=0.3)


def test_a_papers_ridges_have_their_pitch():
    scan = shoot(Camera(paper=6, paper_pitch=5.5), np.full((128, 128), 100, np.uint8), 1)
    assert strongest_period(scan) == pytest.approx(5.5, rel=0.06)
