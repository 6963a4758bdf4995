import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from references import largest_difference

import keras_gln

ROOT = Path(__file__).parents[1]


def files_in(folder):
    return sorted(
        path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file()
    )


def save(picture, *names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        picture.save(name)


def test_the_readmes_sample_is_upscaled_without_noise_on_the_terminal(tmp_path):
    sample = ROOT / "samples/astronaut.png"
    command = [sys.executable, "-m", "keras_gln", "upscale", sample, "-o", "big.png"]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert finished.stderr == ""
    expected = keras_gln.upscale(sample, aligned=True)
    assert largest_difference(Image.open(tmp_path / "big.png"), expected) <= 1


def test_the_library_leaves_the_choice_of_onednn_to_its_user():
    """Without AVX-512, it would make their own one-picture calls hundreds of times slower."""
    program = "import os, keras_gln; keras_gln.load; print(os.getenv('TF_ENABLE_ONEDNN_OPTS'))"
    finished = subprocess.run([sys.executable, "-c", program], env={}, capture_output=True)
    assert finished.stdout == b"None\n"


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("from keras_gln.cli import main; main(['models'])", "tensorflow"),
        ("import keras_gln; keras_gln.upscale", "keras_gln.train"),
    ],
)
def test_only_what_is_needed_is_imported(statement, unwanted):
    subprocess.run(
        [sys.executable, "-c", f"{statement}; import sys; assert {unwanted!r} not in sys.modules"],
        check=True,
    )


def test_fit_py_is_gln_fit():
    finished = subprocess.run(
        [sys.executable, ROOT / "training/fit.py", "--help"], capture_output=True, text=True
    )
    assert finished.stdout.startswith("usage: gln fit")


def test_a_folder_keeps_its_layout_and_stems(gln, small):
    save(small, "in/a.jpg", "in/a.png", "in/Ünï/B.JPG", "in/.hidden/c.png", "other/a.png")
    Path("in/notes.txt").write_text("not a picture")
    Path("in/Ünï/loop").symlink_to("..")
    assert gln("upscale", "in", "other", "-o", "out", "--aligned").status == 0
    assert files_in("out") == ["a-2.png", "a.jpg.png", "a.png", "Ünï/B.png"]


def test_an_output_folder_inside_the_input_is_not_upscaled_again(gln, small):
    save(small, "in/a.png")
    for _ in range(2):
        assert gln("upscale", "in", "-o", "in/big", "--aligned").status == 0
    assert files_in("in") == ["a.png", "big/a.png"]


def test_bad_files_are_named_and_the_rest_get_done(gln, small):
    save(small, "in/a.png", "in/z.png", "in/cut.png")
    save(small.resize((600, 20)), "in/large.png")
    Path("in/cut.png").write_bytes(Path("in/cut.png").read_bytes()[:500])
    Path("in/empty\n.jpg").touch()
    Path("in/phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    finished = gln("upscale", "in", "gone.png", "-o", "out", "--aligned")
    assert finished.status == 1
    named = sorted(line.split(": ")[1] for line in finished.errors)
    assert named == ["gone.png", "in/cut.png", r"in/empty\n.jpg", "in/large.png", "in/phone.HEIC"]
    assert files_in("out") == ["a.png", "z.png"]
    assert "2 upscaled" in finished.out


@pytest.mark.parametrize(
    "arguments", [("in", "-o", "in"), ("in/a.png", "-o", "in/../in/a.png"), ("in", "-o", "link")]
)
def test_no_input_is_overwritten(gln, small, arguments):
    save(small, "in/a.png")
    Path("link").symlink_to("in")
    assert gln("upscale", *arguments, "--aligned").failed_with("would overwrite")
    assert Image.open("in/a.png").size == (32, 32)


def test_a_result_never_replaces_a_picture_beside_its_input(gln, small):
    save(small, "in/a.jpg", "in/a.png")
    assert gln("upscale", "in/a.jpg", "-o", "in", "--aligned").failed_with("would overwrite")
    assert Image.open("in/a.png").size == (32, 32)


@pytest.mark.parametrize("name", ["big.webp", "big.gif", "big.jpg"])
def test_sixteen_bits_are_scaled_down_for_a_format_that_lacks_them(gln, name):
    save(Image.new("I;16", (32, 32), 100 * 257), "a.png")
    assert gln("upscale", "a.png", "-o", name, "--aligned").status == 0
    assert np.mean(Image.open(name).convert("L")) == pytest.approx(100, abs=1)


def test_a_failed_write_leaves_nothing_behind(gln, small):
    save(small, "a.png")
    Path("out").mkdir()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        finished = gln("upscale", "a.png", "-o", "out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert finished.failed_with("out/a.png", "File too large")
    assert files_in(".") == ["a.png"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone"], "no such file or folder"),
        (["empty"], "no pictures"),
        (["a.png", "--model", "best"], "paper-x4"),
        (["a.png", "--model", "paper-x8", "--scale", 4], "x8 model"),
        (["a.png", "--model", "damaged.keras"], "not a model"),
        (["a.png", "b.png", "-o", "one.png"], "name a folder"),
        (["a.png", "-o", "damaged.keras"], "not a folder"),
        (["a.png", "-o", "a.mp4"], "cannot be saved as a video"),
        (["a.png", "--tls"], "go with --server"),
    ],
)
def test_bad_input_gets_one_line(gln, small, arguments, cause):
    save(small, "a.png", "b.png")
    Path("empty").mkdir()
    Path("damaged.keras").write_text("not a model")
    assert gln("upscale", "-o", "out", "--aligned", *arguments).failed_with(cause)
    assert files_in(".") == ["a.png", "b.png", "damaged.keras"]


def test_models_prints_cards(gln):
    finished = gln("models", "paper-x8")
    assert "training/fit.py" in finished.out
    assert "paper-x4" not in finished.out
    assert gln("models", "best").failed_with("no such preset")
