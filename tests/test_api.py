"""The library as other programs embed it."""

import inspect
import io
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from itertools import count, islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageSequence
from toys import interpolator

import keras_gln
from keras_gln import Face, InputError, PhotoUpscaler, Result, Upscaler, upscale, upscale_video

BOX = [65, 24, 20, 24]


def encoded(picture):
    file = io.BytesIO()
    picture.save(file, "PNG")
    return file.getvalue()


def one_face(pixels):
    return [Face(BOX, score=0.5)]


@pytest.mark.parametrize("form", [bytes, bytearray, io.BytesIO])
def test_bytes_and_files_give_what_the_picture_does(small, form):
    upscaler = Upscaler(fast=True)
    np.testing.assert_array_equal(upscaler(form(encoded(small))), upscaler(small))


@pytest.mark.parametrize(
    "upscaler",
    [
        lambda: Upscaler(8),
        lambda: Upscaler(model="face-x4", strength=0.3, threads=1),
        lambda: PhotoUpscaler(2, fast=True, boxes=[(8, 8, 16, 16)], detect=False),
    ],
)
def test_a_used_upscaler_pickles_without_its_presets(small, upscaler):
    upscaler = upscaler()
    expected, pickled = upscaler(small), pickle.dumps(upscaler)
    assert len(pickled) < 2000
    np.testing.assert_array_equal(pickle.loads(pickled)(small), expected)


def test_a_users_model_travels_with_its_upscaler(small, tmp_path):
    interpolator(4, channels=3, kind="nearest").save(tmp_path / "own.keras")
    pickled = pickle.dumps(Upscaler(model=tmp_path / "own.keras"))
    (tmp_path / "own.keras").unlink()
    blocks = small.resize((128, 128), Image.Resampling.NEAREST)
    np.testing.assert_array_equal(pickle.loads(pickled)(small), blocks)


def test_a_process_pool_takes_an_upscaler_and_returns_its_results_and_errors(photo):
    upscaler = PhotoUpscaler(2, fast=True)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        good, bad = (pool.submit(upscaler, data) for data in (encoded(photo), b"text"))
        np.testing.assert_array_equal(good.result(), upscaler(photo))
        assert isinstance(bad.exception(), InputError)


def test_a_result_pickles(photo):
    (result,) = PhotoUpscaler(2, fast=True).results([photo])
    again = pickle.loads(pickle.dumps(result))
    np.testing.assert_array_equal(again.image, result.image)
    assert [face.as_json() for face in again.faces] == [face.as_json() for face in result.faces]


@given(st.lists(st.sampled_from([None, 8, 32, 96]), max_size=20), st.integers(1, 3))
def test_each_picture_gets_its_own_result_or_error_in_order(sides, threads):
    pictures = [
        np.full((side, side), 10 * number, np.uint8) if side else b"text"
        for number, side in enumerate(sides)
    ]
    expected = [side and (4 * side, 10 * number) for number, side in enumerate(sides)]
    upscaler = Upscaler(fast=True, threads=threads)

    def described(result):
        return None if isinstance(result, InputError) else (len(result), result[0, 0])

    assert list(map(described, upscaler.map(pictures, errors="return"))) == expected
    results, before = upscaler.map(pictures), [*expected, None].index(None)
    assert list(map(described, islice(results, before))) == expected[:before]
    if None in sides:
        with pytest.raises(InputError):
            next(results)


def test_an_error_in_the_work_spares_the_rest_of_its_batch():
    pictures = [np.zeros((side, side), np.uint8) for side in (30, 10, 30)]
    upscaler = PhotoUpscaler(fast=True, boxes=[(15, 15, 10, 10)], detect=False)
    first, second, third = upscaler.map(pictures, errors="return")
    assert first.shape == third.shape == (120, 120)
    assert "outside the picture, which is 10x10" in str(second)


def test_results_come_before_the_error_of_the_callers_iterator(small):
    def download():
        yield from [small] * 3
        raise TimeoutError

    results = Upscaler(fast=True).map(download(), errors="return")
    assert [result.size for result in islice(results, 3)] == [(128, 128)] * 3
    with pytest.raises(TimeoutError):
        next(results)


def test_an_endless_run_of_bad_pictures_is_not_held_back():
    errors = Upscaler(fast=True).map((b"text" for _ in count()), errors="return")
    assert isinstance(next(errors), InputError)


@pytest.mark.parametrize(
    ("pictures", "errors", "cause"),
    [("a.png", "raise", "in a list"), ([], "ignore", "errors must")],
)
def test_a_misuse_of_map_is_refused_at_once(pictures, errors, cause):
    with pytest.raises(InputError, match=cause):
        Upscaler().map(pictures, errors=errors)


def test_results_say_what_restored_each_face_and_whether_to_trust_it(small):
    results = list(Upscaler(fast=True).results([small, small.resize((16, 16))]))
    assert all(isinstance(result, Result) for result in results)
    assert [result.image.size for result in results] == [(128, 128), (64, 64)]
    described = [(face.model, face.trusted) for result in results for face in result.faces]
    assert described == [("face-x4", True), ("face-x8", False)]


def test_boxes_belong_to_one_picture(photo):
    upscaler = PhotoUpscaler(1, fast=True, detect=False)
    boxed = upscaler(photo, boxes=[BOX])
    np.testing.assert_array_equal(boxed, upscale(photo, 1, fast=True, boxes=[BOX], detect=False))
    assert not np.array_equal(boxed, upscaler(photo))


@pytest.mark.parametrize("form", [lambda p: p.convert("L"), lambda p: np.float32(p) / 255])
def test_a_users_detector_sees_8_bit_rgb_and_its_faces_are_restored(photo, form):
    seen, picture = [], form(photo)

    def detector(pixels):
        seen.append(pixels)
        return one_face(pixels)

    (result,) = PhotoUpscaler(fast=True, detector=detector).results([picture])
    expected = picture.convert("RGB") if isinstance(picture, Image.Image) else photo
    np.testing.assert_array_equal(seen[0], np.asarray(expected), strict=True)
    assert [(face.box.tolist(), face.score) for face in result.faces] == [(BOX, 0.5)]
    np.testing.assert_array_equal(
        result.image, upscale(picture, fast=True, boxes=[BOX], detect=False)
    )


def test_a_users_detector_is_believed_about_a_tiny_picture_too(small):
    (result,) = PhotoUpscaler(detector=lambda pixels: []).results([small])
    assert result.faces == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"detector": "mtcnn"}, "a function"),
        ({"detector": lambda pixels: None}, "empty list"),
        ({"detector": lambda pixels: [Face([0.1, 0.1, 0.5, 0.5])]}, "not fractions"),
        ({"detector": lambda pixels: [Face(BOX, np.zeros((68, 2)))]}, "landmarks are five"),
        ({"detector": one_face, "aligned": True}, "neither"),
    ],
)
def test_a_bad_detector_is_told_what_is_wrong(photo, options, cause):
    with pytest.raises(InputError, match=cause):
        upscale(photo, **options)


def test_upscale_video_writes_every_frame_and_spares_its_input(small, tmp_path):
    source, target = tmp_path / "in.gif", tmp_path / "out.png"
    small.save(source, append_images=[small.rotate(angle) for angle in (5, 10)], duration=50)
    upscale_video(str(source), target, scale=2, fast=True)
    assert [frame.size for frame in ImageSequence.Iterator(Image.open(target))] == [(64, 64)] * 3
    with pytest.raises(InputError, match="would overwrite the input"):
        upscale_video(source, source)
    small.save(target)
    with pytest.raises(InputError, match="still picture"):
        upscale_video(target, tmp_path / "out.mp4")


def test_the_public_signatures_are_spelled_out():
    names = ["Client", "PhotoUpscaler", "Upscaler", "find_faces", "upscale", "upscale_video"]
    public = [getattr(keras_gln, name) for name in names]
    methods = [
        method
        for owner in filter(inspect.isclass, public)
        for name, method in inspect.getmembers(owner, inspect.isfunction)
        if not name.startswith("_")
    ]
    for function in public + methods:
        kinds = {each.kind.name for each in inspect.signature(function).parameters.values()}
        assert not kinds & {"VAR_POSITIONAL", "VAR_KEYWORD"}, function
