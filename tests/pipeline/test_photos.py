from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from references import largest_difference, psnr
from skimage import data
from toys import interpolator

import keras_gln
from keras_gln import InputError, PhotoUpscaler, upscale
from keras_gln.faces.heads import Head


def result_of(picture, **options):
    upscaler = PhotoUpscaler(**options)
    return next(upscaler.results([picture]))


def square(x, y, side):
    return [round(edge) for edge in (x - side / 2, y - side / 2, x + side / 2, y + side / 2)]


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_each_face_is_found_once_where_it_is(scene, photo, mode):
    heads = sorted(map(Head.around, result_of(photo.convert(mode)).faces), key=lambda head: head.x)
    assert len(heads) == 3
    for head, (x, y, side) in zip(heads, scene[1], strict=True):
        assert np.hypot(4 * head.x - x, 4 * head.y - y) < 0.2 * side
        assert 4 * head.side == pytest.approx(side, rel=0.25)


@pytest.mark.parametrize("scale", [4, 8])
def test_faces_and_background_beat_bicubic_with_no_shift_of_colour(scene, photo, scale):
    truth = scene[0]
    result, bicubic = upscale(photo, scale), photo.resize(truth.size)
    assert result.size == (220 * scale, 100 * scale)
    result = result.resize(truth.size, Image.Resampling.LANCZOS)
    assert psnr(truth, result) > psnr(truth, bicubic) + 0.5
    for head in scene[1]:
        wanted, ours, plain = (each.crop(square(*head)) for each in (truth, result, bicubic))
        assert psnr(wanted, ours) > psnr(wanted, plain) + 1
        assert largest_difference(np.mean(ours, (0, 1)), np.mean(wanted, (0, 1))) < 1


def test_a_head_fades_into_the_background_without_a_seam(photo):
    """A model that only brightens shows up the weight that each pixel's face gets."""
    brightener = interpolator(4, 32, kind="nearest", lift=0.25)
    weight = (upscale(np.full((70, 90), 0.5), model=brightener, boxes=[(30, 20, 20, 24)]) - 0.5) * 4
    assert weight[128, 160] == pytest.approx(1)
    assert weight[:40].max() == pytest.approx(0, abs=1e-4)
    assert max(np.abs(np.diff(weight, axis=axis)).max() for axis in (0, 1)) < 0.11


@given(
    shape=st.tuples(st.integers(1, 90), st.integers(1, 90)),
    place=st.tuples(st.floats(0.02, 0.98), st.floats(0.1, 0.98)),
    side=st.floats(2, 31),
)
def test_a_head_anywhere_moves_nothing(bicubic_face_model, shape, place, side):
    def waves(zoom):
        y, x = (np.mgrid[: shape[0] * zoom, : shape[1] * zoom] + 0.5) / zoom
        return 0.5 + sum(
            0.2 * np.cos(np.pi * at * (n // 7) / n) for at, n in zip((y, x), shape, strict=True)
        )

    box = place[0] * shape[1] - side / 2, place[1] * shape[0] - 0.47 * side, side, side
    result = upscale(waves(1), model=bicubic_face_model, boxes=[box], reduce=1)
    # The background's network sharpens waves, so each pixel may lie anywhere between the two.
    ends = np.sort([upscale(waves(1), detect=False, strength=0, reduce=1), waves(4)], axis=0)
    assert largest_difference(result, result.clip(*ends)) < 0.02


@pytest.fixture(scope="module")
def bicubic_face_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "bicubic.keras"
    interpolator(4, 32).save(path)
    return path


def test_tiles_leave_no_seam():
    picture = data.chelsea()[:288, :448] / np.float32(255)
    whole = keras_gln.load("photo-x4")(picture[None]).numpy()[0].clip(0, 1)
    error = np.abs(upscale(picture, model="photo-x4") - whole).mean(-1) * 255
    for by_line in (error.mean(0), error.mean(1)):
        assert by_line.max() < 1
        assert np.abs(np.diff(by_line)).max() < 0.15


@given(height=st.integers(1, 500), width=st.integers(190, 500))
def test_tiles_cover_any_picture_exactly(nearest_upscaler, height, width):
    picture = np.random.default_rng(0).integers(256, size=(height, width), dtype=np.uint8)
    np.testing.assert_array_equal(nearest_upscaler(picture), picture.repeat(4, 0).repeat(4, 1))


@pytest.fixture(scope="module")
def nearest_upscaler():
    return PhotoUpscaler(model=interpolator(4, kind="nearest"), detect=False)


def test_a_large_face_gets_the_face_network_too(portrait):
    result = result_of(portrait, fast=True)
    assert [face.model for face in result.faces] == ["face-x4"]
    assert largest_difference(result.image, result_of(portrait, fast=True, strength=1).image) > 9


def test_scale_1_can_change_the_faces_and_nothing_else(scene, photo):
    changed = (np.asarray(upscale(photo, 1, keep_background=True)) != photo).any(-1)
    for x, y, side in scene[1]:
        left, top, right, bottom = np.clip(square(x / 4, y / 4, 0.4 * side), 0, None)
        assert changed[top:bottom, left:right].any()
        changed[top:bottom, left:right] = False
    assert not changed.any()


def test_without_detection_only_the_given_faces_are_redrawn(photo):
    faces = keras_gln.find_faces(photo)
    assert len(faces) == 3
    np.testing.assert_array_equal(upscale(photo, boxes=faces, detect=False), upscale(photo))
    np.testing.assert_array_equal(
        upscale(photo, detect=False, strength=0), upscale(photo, model="photo-x4")
    )


def test_a_found_face_can_be_taken_off_the_list(photo):
    faces = keras_gln.find_faces(photo)
    faces.remove(faces[1])
    assert len(result_of(photo, boxes=faces, detect=False, fast=True).faces) == 2


def test_a_box_takes_the_place_of_the_face_that_is_found_there(photo):
    result = result_of(photo, boxes=[(65, 24, 20, 24)])
    assert len(result.faces) == 3
    assert result.faces[0].box.tolist() == [65, 24, 20, 24]


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ((500, 0, 9, 9), "outside"),
        ((5, 5, 0, 9), "positive"),
        ((5, 5, 9), "left, top, width, height"),
        (("a", 5, 9, 9), "left, top, width, height"),
        ((5, 5, (9, 9)), "left, top, width, height"),
        ((0.2, 0.3, 0.4, 0.5), "fractions"),
    ],
)
def test_a_bad_box_is_refused_with_the_cause(photo, box, cause):
    with pytest.raises(InputError, match=cause):
        upscale(photo, boxes=[box], reduce=1)


@pytest.mark.parametrize("side", [14, 32, 50])
def test_a_tight_crop_with_no_face_to_find_is_tried_as_one_head(side):
    crop = data.brick()[:side, :side]
    np.testing.assert_array_equal(upscale(crop), upscale(crop, aligned=True))


def test_a_photo_past_the_limit_is_refused_before_it_is_decoded(gln):
    Image.new("1", (4000, 3200)).save("a.png")
    Path("a.png").write_bytes(Path("a.png").read_bytes()[:100])
    assert gln("upscale", "a.png", "-o", "out", "--scale", 8).failed_with("12.5 megapixels")
    with pytest.raises(InputError, match="50 megapixels"):
        upscale(np.broadcast_to(np.uint8(0), (8000, 8000)))
