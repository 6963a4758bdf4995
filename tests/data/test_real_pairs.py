import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageChops
from references import psnr

from keras_gln import InputError, face_dataset

TINT = np.array([1, 0.8, 0.55])


def tinted(sharp, scale=4):
    return Image.fromarray((np.asarray(sharp.reduce(scale)) * TINT).round().astype(np.uint8))


@pytest.fixture
def pairs(tmp_path, portrait):
    """Five pairs of different sizes, whose names repeat from one subfolder to the next."""
    for number, side in enumerate([128, 160, 96, 200, 128]):
        sharp = portrait.rotate(40 * number).resize((side, side))
        for folder, picture, suffix in (("hr", sharp, "png"), ("lr", tinted(sharp), "bmp")):
            path = tmp_path / folder / f"p{number // 2}/{number % 2}.{suffix}"
            path.parent.mkdir(parents=True, exist_ok=True)
            picture.save(path)
    return tmp_path


@pytest.mark.parametrize("split", ["train", "test"])
def test_each_input_is_the_cameras_own_picture_of_its_ground_truth(pairs, split, caplog):
    dataset = face_dataset(pairs / "hr", low_res=pairs / "lr", split=split)
    examples = list(dataset.repeat(3).unbatch().as_numpy_iterator())
    assert len(examples) == 3 * (5 if split == "test" else 4)
    for small, truth in examples:
        reduced = truth.reshape(32, 4, 32, 4, 3).mean((1, 3))
        assert np.abs(small - reduced * TINT).max() < 1.5 / 255
    assert not caplog.text


def test_pairs_that_are_missing_or_out_of_line_are_named_and_left_out(pairs, portrait, caplog):
    ImageChops.offset(Image.open(pairs / "lr/p0/0.bmp"), 3, 0).save(pairs / "lr/p0/0.bmp")
    tinted(portrait.rotate(180).resize((160, 160))).save(pairs / "lr/p0/1.bmp")
    (pairs / "lr/p1/0.bmp").unlink()
    dataset = face_dataset(pairs, low_res=pairs / "lr", split="test")
    assert len(next(iter(dataset))[0]) == 2
    missing, shifted, other = caplog.messages
    assert "p1/0.png: no partner" in missing
    assert "p0/0.bmp is out of line by about 3" in shifted
    assert "p0/1.bmp does not show the same picture" in other


def test_folders_that_make_no_pairs_are_refused(pairs, faces):
    with pytest.raises(InputError, match="no picture has the name"):
        face_dataset(faces, low_res=pairs / "lr")
    with pytest.raises(InputError, match="too small to be the x8 ground truth"):
        face_dataset(pairs / "hr", 8, low_res=pairs / "lr")


def test_evaluation_scores_the_cameras_pictures_whole(gln, pairs):
    Image.new("RGB", (32, 32)).save("lr/stray.png")
    finished = gln("evaluate", "--data", "hr", "--low-res", "lr", "--fast", "--metric", "psnr")
    assert finished.status == 0
    assert "stray.png: no partner" in finished.errors[0]
    sharp = [Image.open(path) for path in Path("hr").rglob("*.png")]
    expected = np.mean([psnr(each, tinted(each).resize(each.size)) for each in sharp])
    _, bicubic, _ = json.loads(Path("evaluation/scores.json").read_text())
    assert (bicubic["condition"], bicubic["psnr"]) == ("real", pytest.approx(expected))
