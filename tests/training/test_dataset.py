import numpy as np
import pytest
from PIL import Image
from references import blur_and_sample, largest_difference

from keras_gln import InputError, face_dataset
from keras_gln.data.camera import paper_camera
from keras_gln.data.framing import aligned_framing


def paint(folder, levels):
    """Flat pictures, whose grey level tells which file a face came from."""
    for name, level in levels.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (40, 50), level).save(folder / name)


def levels_in(folder, split):
    dataset = face_dataset(folder, split=split, framing=aligned_framing)
    return sorted(
        round(float(truth.mean()) * 255) for _, truth in dataset.unbatch().as_numpy_iterator()
    )


def epoch(dataset):
    return [np.concatenate(part) for part in zip(*dataset.as_numpy_iterator(), strict=True)]


@pytest.mark.parametrize("scale", [4, 8])
def test_each_input_is_its_truth_blurred_and_sampled(faces, scale):
    small, truth = epoch(face_dataset(faces, scale, camera=paper_camera))
    assert (small.dtype, truth.shape) == (np.float32, (10, 128, 128, 1))
    for tiny, whole in zip(small[..., 0] * 255, truth[..., 0] * 255, strict=True):
        assert largest_difference(tiny, blur_and_sample(whole, scale, 0.3 * scale)) < 0.51


def test_training_faces_are_fresh_each_epoch_and_fixed_by_the_seed(faces):
    dataset = face_dataset(faces, seed=3)
    (first, _), (second, _) = epoch(dataset), epoch(dataset)
    assert not {face.tobytes() for face in first} & {face.tobytes() for face in second}
    np.testing.assert_array_equal(epoch(face_dataset(faces, seed=3))[0], first)


def test_validation_faces_never_change(faces):
    dataset = face_dataset(faces, split="val")
    np.testing.assert_array_equal(epoch(dataset)[0], epoch(dataset)[0])


def test_about_half_of_the_faces_are_flipped(tmp_path):
    for number in range(60):
        Image.linear_gradient("L").rotate(90).save(tmp_path / f"{number}.png")
    _, truth = epoch(face_dataset(tmp_path))
    assert 0.25 < np.mean(truth[:, 64, 32] < truth[:, 64, 96]) < 0.75


def test_named_subfolders_decide_the_split(tmp_path):
    paint(tmp_path, {"train/a/1.png": 1, "train/b/1.png": 2, "val/c/1.png": 3, "test/d/1.png": 4})
    assert [levels_in(tmp_path, split) for split in ("train", "val", "test")] == [[1, 2], [3], [4]]


@pytest.mark.parametrize("test_folder", ["test", "Testing", "lfw/test/x"])
def test_a_test_folder_is_never_trained_or_validated_on(tmp_path, test_folder):
    paint(tmp_path, {"a/1.png": 1, "b/1.png": 2, f"{test_folder}/1.png": 3})
    (tmp_path / "unseen").symlink_to(test_folder)
    assert sorted(levels_in(tmp_path, "train") + levels_in(tmp_path, "val")) == [1, 2]


@pytest.mark.parametrize(
    "pattern", ["{}/{}.png", "train/{}/{}.png", "{}_000{}.png", "{}/{}/face.png"]
)
def test_nobody_is_in_both_splits(tmp_path, pattern):
    paint(
        tmp_path,
        {pattern.format("abcde"[who], n): 10 * who + n for who in range(5) for n in range(3)},
    )
    train, val = (levels_in(tmp_path, split) for split in ("train", "val"))
    assert (len(train), len(val)) == (12, 3)
    assert not {level // 10 for level in train} & {level // 10 for level in val}


@pytest.mark.parametrize(
    ("names", "held"), [({"DSC_{}": 50, "IMG_{}": 8}, 8), ({"{}": 59, "cover": 1}, 6)]
)
def test_lopsided_names_still_leave_most_pictures_for_training(tmp_path, names, held):
    paint(
        tmp_path,
        {f"{name.format(n)}.png": 0 for name, count in names.items() for n in range(count)},
    )
    assert len(levels_in(tmp_path, "val")) == held


def test_any_size_and_mode_gives_the_same_luma(tmp_path):
    Image.new("RGB", (900, 700), (200, 100, 50)).save(tmp_path / "large.png")
    Image.new("RGBA", (9, 20), (200, 100, 50, 255)).save(tmp_path / "tiny.PNG")
    Image.new("I;16", (128, 128), 124 * 257).save(tmp_path / "deep.png")
    assert levels_in(tmp_path, "test") == [124] * 3
    assert levels_in(tmp_path, "train") == [124] * 2


def test_lfw_pictures_are_framed_as_in_the_benchmark(tmp_path, portrait):
    portrait.convert("L").save(tmp_path / "a.png")
    _, truth = epoch(face_dataset(tmp_path, split="test"))
    expected = portrait.convert("L").crop((45, 45, 205, 205)).resize((128, 128))
    assert largest_difference(truth[0, ..., 0] * 255, expected) < 1e-3


def test_a_damaged_picture_does_not_stop_an_epoch(tmp_path):
    paint(tmp_path, {"train/a.png": 1, "train/c.png": 3, "val/d.png": 4})
    (tmp_path / "train/b.png").write_text("not a picture")
    assert set(levels_in(tmp_path, "train")) == {1, 3}


def test_unusable_folders_are_refused_at_once(tmp_path):
    with pytest.raises(InputError, match="no such folder"):
        face_dataset(tmp_path / "missing")
    with pytest.raises(InputError, match="no pictures"):
        face_dataset(tmp_path)
    paint(tmp_path, {"test/a.png": 1, "test/b.png": 2})
    with pytest.raises(InputError, match="no pictures for the train split"):
        face_dataset(tmp_path)
