import pytest
from PIL import Image

from keras_gln import InputError, face_dataset
from keras_gln.data.folders import list_splits


def write_flat(folder, levels):
    """Flat pictures, whose grey level tells which file a face came from."""
    for name, level in levels.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (100, 120), level).save(folder / name)


def levels_in(folder, split):
    (paths,) = list_splits(folder, [split])
    return sorted(Image.open(path).getpixel((0, 0)) for path in paths)


def test_named_subfolders_decide_the_split(tmp_path):
    write_flat(
        tmp_path, {"train/a/1.png": 1, "train/b/1.png": 2, "val/c/1.png": 3, "test/d/1.png": 4}
    )
    assert [levels_in(tmp_path, split) for split in ("train", "val", "test")] == [[1, 2], [3], [4]]


@pytest.mark.parametrize("test_folder", ["test", "Testing", "lfw/test/x"])
def test_a_test_folder_is_never_trained_or_validated_on(tmp_path, test_folder):
    write_flat(tmp_path, {"a/1.png": 1, "b/1.png": 2, f"{test_folder}/1.png": 3})
    (tmp_path / "unseen").symlink_to(test_folder)
    assert sorted(levels_in(tmp_path, "train") + levels_in(tmp_path, "val")) == [1, 2]


@pytest.mark.parametrize(
    "pattern", ["{}/{}.png", "train/{}/{}.png", "{}_000{}.png", "{}/{}/face.png"]
)
def test_nobody_is_in_both_splits(tmp_path, pattern):
    write_flat(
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
    write_flat(
        tmp_path,
        {f"{name.format(n)}.png": 0 for name, count in names.items() for n in range(count)},
    )
    assert len(levels_in(tmp_path, "val")) == held


def test_unusable_folders_are_refused_at_once(tmp_path):
    with pytest.raises(InputError, match="no such folder"):
        face_dataset(tmp_path / "missing")
    with pytest.raises(InputError, match="no pictures"):
        face_dataset(tmp_path)
    write_flat(tmp_path, {"test/a.png": 1, "test/b.png": 2})
    with pytest.raises(InputError, match="no pictures for the train split"):
        face_dataset(tmp_path)


@pytest.mark.parametrize(
    "low_res", ["lr", "LR", "low", "small"]
)  # the name decides what is held out
@pytest.mark.parametrize("sharp", [0, 4])
def test_small_pictures_are_refused_as_ground_truth(tmp_path, low_res, sharp):
    write_flat(tmp_path, {f"hr/{number}.png": 0 for number in range(sharp)})
    (tmp_path / low_res).mkdir()
    for number in range(4):
        Image.new("L", (32, 32)).save(tmp_path / f"{low_res}/{number}.png")
    with pytest.raises(InputError, match=r"too small to be ground truth: .*32 pixels.*--low-res"):
        face_dataset(tmp_path)
