import io

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps
from references import largest_difference, psnr
from toys import interpolator

import keras_gln
from keras_gln import InputError, Upscaler


def upscale(picture, scale=None, **options):
    return keras_gln.upscale(picture, scale, aligned=True, **options)


def reopened(picture, kind="PNG", **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return Image.open(file)


@pytest.fixture(scope="module")
def bicubic_upscalers():
    """Of a fixed size, so that crops are padded and tiled."""
    return {scale: Upscaler(model=interpolator(scale, 128 // scale)) for scale in (4, 8)}


def test_a_path_an_image_and_an_array_give_the_same_pixels(small, tmp_path):
    small.save(tmp_path / "face.png")
    from_array = upscale(np.asarray(small))
    assert (type(from_array), from_array.dtype, from_array.shape) == (
        np.ndarray,
        np.uint8,
        (128, 128, 3),
    )
    for picture in (small, tmp_path / "face.png", str(tmp_path / "face.png")):
        result = upscale(picture)
        assert isinstance(result, Image.Image)
        np.testing.assert_array_equal(result, from_array)


@pytest.mark.parametrize(("dtype", "peak"), [(np.uint16, 65535), (np.float32, 1), (np.float64, 1)])
def test_arrays_keep_their_type(small, dtype, peak):
    levels = np.asarray(small.convert("L"))
    result = upscale((levels * (peak / 255) + (peak > 1) / 2).astype(dtype)[..., None])
    assert (result.dtype, result.shape) == (dtype, (128, 128, 1))
    assert largest_difference(result[..., 0] * (255 / peak), upscale(levels)) < 1


def test_tensorflow_has_no_warning_for_many_models(caplog):
    for side in range(20, 28):
        upscale(np.zeros((side, side)), model=interpolator(4))
    assert "retracing" not in caplog.text


def test_luma_goes_through_the_network_and_chroma_through_bicubic(small):
    to_yuv = np.array(
        [[0.299, 0.587, 0.114], [-0.14713, -0.28886, 0.436], [0.615, -0.51499, -0.10001]]
    )
    rgb = np.asarray(small) / 255
    y, *chroma = np.moveaxis(rgb @ to_yuv.T, -1, 0).astype(np.float32)
    planes = [keras_gln.load("paper-x4")(y[None, ..., None])[0, ..., 0]]
    planes += [Image.fromarray(plane).resize((128, 128)) for plane in chroma]
    expected = (np.dstack(planes) @ np.linalg.inv(to_yuv).T).clip(0, 1)
    assert largest_difference(upscale(rgb, model="paper-x4"), expected) < 1 / 255


@given(height=st.integers(1, 47), width=st.integers(1, 47), scale=st.sampled_from([4, 8]))
def test_any_size_comes_out_scale_times_as_large_and_undistorted(
    bicubic_upscalers, height, width, scale
):
    def waves(zoom):
        y, x = (np.mgrid[: height * zoom, : width * zoom] + 0.5) / zoom
        return (
            0.5
            + 0.2 * np.cos(np.pi * y * (height // 5) / height)
            + 0.2 * np.cos(np.pi * x * (width // 6) / width)
        )

    result, expected = bicubic_upscalers[scale](waves(1)), waves(scale)
    assert largest_difference(result, expected) < 0.03
    assert np.abs(result - expected).mean() < 0.004


@pytest.mark.parametrize("side", [12, 19, 24, 31, 33, 40])
def test_heads_of_any_size_beat_bicubic(truth, side):
    wanted = truth.convert("L").resize((4 * side, 4 * side))
    head = wanted.resize((side, side))
    assert psnr(wanted, upscale(head)) > psnr(wanted, head.resize(wanted.size)) + 1


def test_a_stream_of_mixed_pictures_matches_one_at_a_time(small):
    pictures = [
        small.resize((size, size + 3)).convert(mode)
        for size in (12, 29, 70)
        for mode in ("RGB", "L")
    ]
    upscaler = Upscaler(fast=True)
    expected = [upscaler(picture) for picture in pictures]
    for result, alone in zip(upscaler.map(pictures * 6), expected * 6, strict=True):
        np.testing.assert_array_equal(result, alone)


def test_a_picture_without_colour_stays_without_it(small):
    grey = small.convert("L")
    result = upscale(grey.convert("RGB"))
    np.testing.assert_array_equal(result, upscale(grey).convert("RGB"))
    assert upscale(grey).mode == "L"


@pytest.mark.parametrize("scale", [1, 2, 4, 8])
def test_each_scale_shows_the_same_face(small, scale):
    result = upscale(small, scale, strength=0)
    assert result.size == (32 * scale,) * 2
    assert psnr(upscale(small, strength=0).resize(result.size), result) > 33


@pytest.mark.parametrize(
    ("side", "options", "model"),
    [
        (16, {}, "large-x8"),
        (32, {}, "large-x4"),
        (32, {"scale": 8}, "large-x8"),
        (32, {"fast": True}, "face-x4"),
        (16, {"model": "face-x4"}, "face-x4"),
    ],
)
def test_a_head_goes_to_the_preset_that_suits_it(truth, side, options, model):
    upscaler = Upscaler(**options)
    (result,) = upscaler.results([truth.resize((side, side))])
    assert [face.model for face in result.faces] == [model]


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_applied(small, kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    upright = ImageOps.exif_transpose(reopened(small, exif=exif))
    np.testing.assert_array_equal(
        upscale(reopened(small, kind, exif=exif)), upscale(np.asarray(upright))
    )


def test_a_mistyped_exif_tag_does_not_spoil_rotation(small):
    rotation, resolution_as_text = b"\x01\x12\0\3\0\0\0\1\0\6\0\0", b"\x01\x1a\0\2\0\0\0\x0372\0\0"
    exif = b"Exif\0\0MM\0*\0\0\0\x08\0\2" + rotation + resolution_as_text + bytes(4)
    sideways = reopened(small.transpose(Image.Transpose.ROTATE_90), exif=exif)
    np.testing.assert_array_equal(upscale(sideways), upscale(small))


@pytest.mark.parametrize(
    ("mode", "plain"), [("P", "RGB"), ("CMYK", "RGB"), ("1", "L"), ("LA", "LA"), ("RGBA", "RGBA")]
)
def test_other_modes_match_their_plain_equivalent(small, mode, plain):
    picture = small.convert(mode)
    result = upscale(picture)
    assert result.mode == plain
    np.testing.assert_array_equal(result, upscale(np.asarray(picture.convert(plain))))


def test_transparency_is_kept(small):
    picture = small.resize((32, 300))
    alpha = Image.fromarray(np.random.default_rng(0).integers(64, 192, (300, 32), np.uint8))
    picture.putalpha(alpha)
    assert largest_difference(upscale(picture).getchannel("A"), alpha.resize((128, 1200))) <= 1


def test_the_colour_under_transparent_pixels_does_not_show(small):
    cut_out = np.array(small.convert("RGBA"))
    cut_out[:, :9, 3] = 0
    blackened = cut_out * (cut_out[..., 3:] > 0)
    np.testing.assert_array_equal(upscale(blackened), upscale(cut_out))


def test_sixteen_bits_stay_sixteen_bits(small):
    grey = small.convert("L")
    result = upscale(reopened(Image.fromarray(np.asarray(grey, np.uint16) * 257)))
    assert result.mode == "I;16"
    assert largest_difference(np.asarray(result) / 257, upscale(grey)) < 1


def test_the_colour_profile_is_kept(small):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert upscale(reopened(small, icc_profile=profile)).info["icc_profile"] == profile


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (np.zeros((2, 32, 32, 3), np.uint8), "expected .height, width."),
        (np.zeros((3, 32, 32), np.uint8), "expected .height, width."),
        (np.zeros((0, 32), np.uint8), "expected .height, width."),
        (np.full((32, 32), 200.0), "floats in"),
        (np.full((32, 32), np.nan), "floats in"),
        (np.zeros((32, 32), int), "expected uint8"),
        (np.zeros((2, 2049), np.uint8), "limit is 2048"),
        ("missing.png", "missing.png: No such file"),
        (None, "expected a path"),
    ],
)
def test_bad_pictures_are_refused_with_the_cause(picture, cause):
    with pytest.raises(InputError, match=cause):
        upscale(picture)


def test_bad_options_are_refused_with_the_cause(small):
    with pytest.raises(InputError, match="1, 2, 4 or 8"):
        upscale(small, 3)
    with pytest.raises(InputError, match="x8 model"):
        upscale(small, 4, model="paper-x8")
    with pytest.raises(InputError, match="an upscaler maps"):
        upscale(small, model=keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)]))
    with pytest.raises(InputError, match="from 0 to 1"):
        upscale(small, strength=float("nan"))
    with pytest.raises(InputError, match="paper-x4 has none"):
        upscale(small, model="paper-x4", strength=1)
    with pytest.raises(InputError, match="cannot go with another"):
        upscale(small, model="face-x4", fast=True)
    with pytest.raises(InputError, match="takes no boxes"):
        upscale(small, boxes=[(1, 1, 9, 9)])


def test_strength_goes_evenly_from_the_plain_preset_to_the_sharp_one(small):
    grey = 0.25 + np.asarray(small.convert("L")) / 510
    plain, sharp = (upscale(grey, model=name) for name in ("large-x4", "large-x4-sharp"))
    assert largest_difference(plain, sharp) > 0.01
    for strength in (0, 0.3, 1):
        expected = plain + strength * (sharp - plain)
        assert largest_difference(upscale(grey, strength=strength), expected) < 1e-5
    np.testing.assert_array_equal(upscale(grey), upscale(grey, model="large-x4", strength=0.5))
    np.testing.assert_array_equal(upscale(grey, fast=True), upscale(grey, model="face-x4"))
