from pathlib import Path

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from keras_gln.models.face import face_network
from PIL import Image, ImageOps
from references import largest_difference, psnr
from skimage import data

import keras_gln
from keras_gln import InputError, PhotoUpscaler, upscale
from keras_gln.faces.detection import find_faces


def result_of(picture, **options):
    upscaler = PhotoUpscaler(**options)
    return next(upscaler.results([upscaler.read(picture)]))


def square(x, y, side):
    return [round(edge) for edge in (x - side / 2, y - side / 2, x + side / 2, y + side / 2)]


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_each_face_is_found_once_where_it_is(scene, photo, mode):
    heads = sorted(result_of(photo.convert(mode)).heads, key=lambda head: head.x)
    assert len(heads) == 3
    for head, (x, y, side) in zip(heads, scene[1], strict=True):
        assert np.hypot(4 * head.x - x, 4 * head.y - y) < 0.2 * side
        assert 4 * head.side == pytest.approx(side, rel=0.25)


def test_the_detector_agrees_with_the_package_that_its_weights_come_from(portrait):
    from mtcnn import MTCNN

    small = np.asarray(portrait.resize((125, 125)))
    (stock,), (ours,) = MTCNN().detect_faces(small), find_faces(small / 255)
    assert largest_difference(ours.box, stock["box"]) < 5
    points = [stock["keypoints"][name] for name in ("left_eye", "right_eye", "nose", "mouth_left")]
    assert largest_difference(ours.landmarks[:4], points) < 3


def test_every_face_of_a_crowd_is_found_wherever_the_search_is_cut_into_bands(portrait):
    crowd = np.tile(portrait.resize((37, 37)), (9, 14, 1))
    assert len(find_faces(crowd / 255)) == 9 * 14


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
    small = keras.Input((32, 32, 1))
    brightener = keras.Model(small, keras.layers.UpSampling2D(4)(small) + 0.25)
    weight = (upscale(np.full((70, 90), 0.5), model=brightener, boxes=[(30, 20, 20, 24)]) - 0.5) * 4
    assert weight[128, 160] == pytest.approx(1)
    assert weight[:40].max() == pytest.approx(0, abs=1e-4)
    assert max(np.abs(np.diff(weight, axis=axis)).max() for axis in (0, 1)) < 0.11


@given(
    shape=st.tuples(st.integers(1, 90), st.integers(1, 90)),
    place=st.tuples(st.floats(0.02, 0.98), st.floats(0.1, 0.98)),
    side=st.floats(1, 70),
)
def test_a_head_anywhere_moves_nothing(bicubic_face_model, shape, place, side):
    def waves(zoom):
        y, x = (np.mgrid[: shape[0] * zoom, : shape[1] * zoom] + 0.5) / zoom
        return 0.5 + sum(
            0.2 * np.cos(np.pi * at * (n // 7) / n) for at, n in zip((y, x), shape, strict=True)
        )

    box = place[0] * shape[1] - side / 2, place[1] * shape[0] - 0.47 * side, side, side
    result = upscale(waves(1), model=bicubic_face_model, boxes=[box])
    assert largest_difference(result, waves(4)) < 0.03


@pytest.fixture(scope="module")
def bicubic_face_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "bicubic.keras"
    face_network(4).save(path)
    return path


def test_tiles_give_what_one_pass_would():
    grass = data.grass()[:230, :420] / np.float32(255)
    whole = keras_gln.load("photo-x4")(grass[None, ..., None]).numpy()[0, ..., 0].clip(0, 1)
    assert largest_difference(upscale(grass, model="photo-x4"), whole) < 3 / 255


def test_a_large_face_takes_the_general_path(portrait):
    result = result_of(portrait)
    assert len(result.heads) == 1
    np.testing.assert_array_equal(result.values, upscale(portrait, model="photo-x4"))


@pytest.mark.parametrize("side", [14, 32, 50])
def test_a_tight_crop_with_no_face_to_find_is_tried_as_one_head(side):
    crop = data.brick()[:side, :side]
    np.testing.assert_array_equal(upscale(crop), upscale(crop, aligned=True))


def test_the_summary_counts_faces_and_photos_without_any(gln, photo, small):
    Path("in").mkdir()
    photo.save("in/group.png")
    small.save("in/head.png")
    Image.fromarray(data.brick()[:90, :120]).save("in/wall.png")
    finished = gln("upscale", "in", "-o", "out")
    assert finished.out == (
        "3 upscaled x4 into out, 3 faces found, no face found in 1 picture, "
        "1 picture taken as one cropped head\n"
    )
    assert Image.open("out/wall.png").size == (480, 360)


def test_a_box_adds_a_face_or_takes_a_found_ones_place(gln, photo):
    ImageOps.flip(photo).crop((0, 20, 45, 50)).resize((135, 90)).point(lambda v: v // 9).save(
        "a.png"
    )
    assert "no face" in gln("upscale", "a.png", "-o", "plain.png").out
    assert "1 face found" in gln("upscale", "a.png", "-o", "boxed.png", "--box", "50,30,20,24").out
    changed = np.argwhere(np.asarray(Image.open("boxed.png")) != Image.open("plain.png"))[:, :2] / 4
    assert largest_difference([changed.min(0), changed.max(0)], [(25, 44), (57, 76)]) < 4
    assert len(result_of(photo, boxes=[(65, 24, 20, 24)]).heads) == 3
    assert gln("upscale", "a.png", "-o", "c.png", "--box", "500,0,9,9").failed_with("outside")
    assert gln("upscale", "a.png", "-o", "c.png", "--box", "5,5,0,9").failed_with("positive")


def test_faces_and_a_sheet_are_saved_beside_the_result(gln, scene, photo):
    photo.save("a.png")
    for _ in range(2):
        assert gln("upscale", "a.png", "-o", "out", "--save-faces", "--sheet").status == 0
    faces = [Image.open(path) for path in sorted(Path("out/a.faces").iterdir())]
    assert [face.width for face in faces] == pytest.approx(
        [side for *_, side in scene[1]], rel=0.25
    )
    sheet = Image.open("out/a.sheet.png")
    assert (
        psnr(
            sheet.crop((128, sheet.height - 132, 256, sheet.height - 4)),
            faces[0].resize((128, 128)),
        )
        > 40
    )

    photo.save("out/a.sheet.png")
    assert gln("upscale", "a.png", "-o", "out", "--sheet").failed_with("would overwrite")


def test_a_photo_past_the_limit_is_refused_before_it_is_decoded(gln):
    Image.new("1", (4000, 3200)).save("a.png")
    Path("a.png").write_bytes(Path("a.png").read_bytes()[:100])
    assert gln("upscale", "a.png", "-o", "out", "--scale", 8).failed_with("12.5 megapixels")
    with pytest.raises(InputError, match="50 megapixels"):
        upscale(np.broadcast_to(np.uint8(0), (8000, 8000)))
