"""Inputs, options, names and messages."""

import os
import resource
import threading
from pathlib import Path

import av
import keras
import numpy as np
import pytest
from disk import files_in, save
from PIL import Image
from references import psnr
from skimage import data

import keras_gln
from keras_gln.batch.job import run_job
from keras_gln.batch.plan import make_plan
from keras_gln.batch.settings import Settings


def test_a_folder_keeps_its_layout_and_stems(heads, small):
    save(small, "in/a.jpg", "in/a.png", "in/Ünï/B.JPG", "in/.hidden/c.png", "other/a.png")
    Path("in/notes.txt").write_text("not a picture")
    Path("in/Ünï/loop").symlink_to("..")
    assert heads("in", "other", "in/a.jpg", "-o", "out").status == 0
    assert files_in("out") == ["a-2.png", "a.jpg.png", "a.png", "Ünï/B.png"]


def test_hidden_pictures_are_named(heads, small):
    save(small, "in/a.png", "in/.b.png", "in/.old/deep/c.png", "in/._a.png")
    Path("in/.git").mkdir()
    Path("in/.git/HEAD").write_text("no picture")
    finished = heads("in", "-o", "out")
    assert (finished.status, files_in("out")) == (0, ["a.png"])
    assert [line.split(": ")[1] for line in finished.errors] == ["in/.old", "in/.b.png"]


def test_wildcards_need_no_shell(heads, small):
    """As on Windows, where they reach the program as they were typed."""
    save(small, "in [1]/a.png", "in [1]/b.png", "in [1]/c.jpg", "in [1]/dd.jpg", "in 1/e.png")
    assert heads("in [1]/*.png", "in [1]/?.jpg", "-o", "out").status == 0
    assert files_in("out") == ["a.png", "b.png", "c.png"]
    assert heads("*.gif", "-o", "out").failed_with("*.gif: no such file")


@pytest.mark.parametrize("threads", [1, 3])
def test_no_more_threads_start_than_were_asked_for(photos, small, photo, monkeypatch, threads):
    save(small, *(f"in/{number}.png" for number in range(100)))
    save(photo.resize((880, 400)), "large.png")
    counts, start = [0], threading.Thread.start
    before = set(threading.enumerate())

    def start_and_count(thread):
        start(thread)
        counts.append(
            sum("ThreadPool" in each.name for each in set(threading.enumerate()) - before)
        )

    monkeypatch.setattr(threading.Thread, "start", start_and_count)
    monkeypatch.setenv("KERAS_GLN_THREADS", "8")
    for name in ("in", "large.png"):
        assert photos(name, "-o", "out", "--threads", threads).status == 0
    assert max(counts) == (threads if threads > 1 else 0)
    assert "100 skipped" in photos("in", "-o", "out").out


def test_each_of_many_files_gets_its_own_result(heads, small):
    pictures = [small.rotate(9 * number) for number in range(40)]
    pictures[7] = small.resize((700, 600))  # too large to share a core
    for number, picture in enumerate(pictures):
        save(picture, f"in/{number}.png")
    assert heads("in", "-o", "out", "--scale", 1).status == 0
    for number, expected in enumerate(keras_gln.Upscaler(1, fast=True).map(pictures)):
        np.testing.assert_array_equal(Image.open(f"out/{number}.png"), expected)


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        (["--scale", 2, "--fast"], {"scale": 2, "fast": True}),
        (["--scale", 8, "--fast", "--strength", 1], {"scale": 8, "fast": True, "strength": 1}),
        (["--model", "face-x4", "--strength", 0.3], {"model": "face-x4", "strength": 0.3}),
    ],
)
def test_options_mean_what_they_do_in_the_library(gln, small, arguments, options):
    save(small, "a.png")
    assert gln("upscale", "a.png", "-o", "big.png", *arguments).status == 0
    np.testing.assert_array_equal(Image.open("big.png"), keras_gln.upscale(small, **options))


@pytest.mark.parametrize(
    ("name", "expected"), [("JPG", ["a.jpg", "b.mkv"]), (".mp4", ["a.png", "b.mp4"])]
)
def test_a_format_is_for_pictures_or_for_videos(heads, small, name, expected):
    save(small, "in/a.bmp", "in/b.mkv")
    assert heads("in", "-o", "out", "--format", name).status == 0
    assert files_in("out") == expected
    with av.open(f"out/{expected[1]}") as video:
        assert expected[1][2:].replace("mkv", "matroska") in video.format.name
    assert Image.open(f"out/{expected[0]}").format == ("JPEG" if name == "JPG" else "PNG")


@pytest.mark.parametrize("out", ["results.v2", "2024.01", "ann.smith", "big.pdf/", "big.png/"])
def test_a_folder_may_have_a_dot_in_its_name(heads, small, out):
    save(small, "a.png")
    assert heads("a.png", "-o", out).status == 0
    assert files_in(out) == ["a.png"]


def test_bad_files_are_named_and_the_rest_get_done(heads, small):
    save(small, "in/a.png", "in/z.png", "in/cut.png")
    save(small.resize((3000, 20)), "in/large.png")
    Path("in/cut.png").write_bytes(Path("in/cut.png").read_bytes()[:500])
    Path("in/empty\n.jpg").touch()
    Path("in/phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    Path("in/dangling.png").symlink_to("nowhere")
    os.mkfifo("in/pipe.png")
    finished = heads("in", "gone.png", "-o", "out")
    assert finished.status == 1
    bad = ["cut.png", "dangling.png", r"empty\n.jpg", "large.png", "phone.HEIC", "pipe.png"]
    named = [line.split(": ")[1] for line in finished.errors]
    assert named == [*(f"in/{name}" for name in bad), "gone.png"]
    assert files_in("out") == ["a.png", "z.png"]
    assert finished.out == "2 upscaled x4 into out, 2 faces restored, 7 failed\n"


@pytest.mark.parametrize("name", ["a.png", "a.mp4"])
def test_a_failed_write_names_the_result_and_leaves_nothing_behind(heads, small, name):
    save(small, name)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        finished = heads(name, "-o", "out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert finished.failed_with(f"out/{name}", "File too large")
    assert files_in(".") == [name]


@pytest.mark.parametrize("name", ["a.png", "a.mp4"])
def test_a_model_that_gives_nan_writes_nothing(gln, small, name):
    given = keras.Input((32, 32, 1))
    broken = keras.layers.Conv2D(1, 1, kernel_initializer=keras.initializers.Constant(np.nan))
    keras.Model(given, keras.layers.UpSampling2D(4)(broken(given))).save("nan.keras")
    save(small, name)
    assert gln("upscale", name, "-o", "out", "--model", "nan.keras").failed_with("NaN")
    assert files_in(".") == [name, "nan.keras"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone"], "no such file or folder"),
        (["empty"], "no pictures"),
        ([""], "a path is empty"),
        (["a.png", "--model", "best"], "paper-x4"),
        (["a.png", "--model", "paper-x8", "--scale", 4], "x8 model"),
        (["a.png", "--model", "paper-x4", "--strength", 1], "sharp variant"),
        (["a.png", "--model", "damaged.keras"], "damaged.keras: "),
        (["a.png", "b.png", "-o", "one.png"], "name a folder"),
        (["a.png", "b.png", "-o", "-"], "name a folder"),
        (["a.png", "-o", "damaged.keras"], "not a folder"),
        (["a.png", "-o", "a.mp4"], "a picture is saved as"),
        (["a.png", "-o", "big.pdf"], "cannot be saved as .pdf"),
        (["a.png", "-o", "big.CR2"], "cannot be saved as .cr2"),
        (["a.png", "b.png", "-o", "big.pdf"], "cannot be saved as .pdf"),
        (["a.png", "--format", "pdf"], "cannot be saved as .pdf"),
        (["a.png", "--format", "mp4"], "none of these inputs"),
        (["a.png", "-o", "big.png", "--format", "jpg"], "another format"),
        (["a.png", "-o", "-", "--sheet"], "no place for --sheet"),
        (["a.png", "-o", "big.png", "--json", "big.png"], "named like a picture"),
        (["a.png", "--json", "b.png/report"], "b.png/report: Not a directory"),
        (["a.png", "--cluster", "127.0.0.1:1", "-o", "-"], "works on shared files"),
        (["a.png", "--tls"], "go with --server"),
        (["a.png", "--aligned", "--no-detect"], "is one head"),
        (["a.png", "b.png", "--box", "1,1,9,9"], "use --boxes"),
        (["a.png", "--box", "500,0,9,9"], "outside"),
        (["a.png", "--box", "5,5,0,9"], "positive"),
        (["a.png", "--box", "0.2,0.2,0.5,0.5"], "fractions"),
    ],
)
def test_bad_input_gets_one_line(gln, small, arguments, cause):
    save(small, "a.png", "b.png")
    Path("empty").mkdir()
    Path("damaged.keras").write_text("not a model")
    assert gln("upscale", "-o", "out", *arguments).failed_with(cause)
    assert sorted(os.listdir()) == ["a.png", "b.png", "damaged.keras", "empty"]


def test_a_photo_past_the_limit_is_refused_before_it_is_decoded(photos):
    Image.new("1", (4000, 3200)).save("a.png")
    Path("a.png").write_bytes(Path("a.png").read_bytes()[:100])
    assert photos("a.png", "-o", "out", "--scale", 8).failed_with("12.5 megapixels")


def test_a_result_too_wide_for_its_format_is_refused_before_the_work(gln):
    Image.new("L", (5000, 100)).save("a.png")
    shares = []
    (outcome,) = run_job(make_plan(["a.png"], "big.webp"), Settings(), on_progress=shares.append)
    assert outcome.error.startswith("big.webp: WEBP holds up to 16383")
    assert shares == []


def test_the_summary_counts_what_became_of_the_faces(photos, photo, small):
    save(photo, "in/group.png")
    save(small, "in/head.png")
    save(Image.fromarray(data.brick()[:90, :120]), "in/wall.png")
    assert photos("in", "-o", "out").out == (
        "3 upscaled x4 into out, 3 faces found, no face found in 1 picture, "
        "1 picture taken as one cropped head, 4 faces restored, "
        "1 below the useful range (too coarse to trust)\n"
    )
    assert Image.open("out/wall.png").size == (480, 360)


def test_faces_and_a_sheet_are_saved_beside_the_result(photos, scene, photo):
    save(photo, "a.png")
    assert photos("a.png", "-o", "out", "--save-faces", "--sheet").status == 0
    faces = [Image.open(path) for path in sorted(Path("out/a.faces").iterdir())]
    sides = [side for *_, side in scene[1]]
    assert [face.width for face in faces] == pytest.approx(sides, rel=0.25)
    sheet = Image.open("out/a.sheet.png")
    first = sheet.crop((128, sheet.height - 132, 256, sheet.height - 4))
    assert psnr(first, faces[0].resize((128, 128))) > 40


@pytest.mark.parametrize("option", ["--sheet", "--save-faces", "--only-faces"])
def test_several_pages_have_no_sheet_or_saved_faces(heads, small, other, option):
    os.mkdir("in")
    small.save("in/a.tif", save_all=True, append_images=[other.copy()])
    finished = heads("in", "-o", "out", option)
    assert finished.failed_with("need a photo or a clip")
    assert (finished.status, os.listdir()) == (1, ["in"])
