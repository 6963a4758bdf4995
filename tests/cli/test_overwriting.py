"""Only our own unedited result is replaced, and only by that of the same input."""

import io
import os
import resource
from pathlib import Path

import av
import numpy as np
import pytest
from disk import contents, files_in, save, stamps
from PIL import Image

import keras_gln
from keras_gln.batch.job import run_job
from keras_gln.batch.plan import make_plan
from keras_gln.batch.settings import Settings
from keras_gln.media.writing import save_picture

PICTURES = ["avif", "bmp", "gif", "jp2", "jpg", "png", "ppm", "tif", "webp"]
VIDEOS = ["mkv", "mov", "mp4"]


def with_one_bit_flipped(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


@pytest.mark.parametrize("suffix", PICTURES + VIDEOS)
def test_the_rule_holds_in_every_format(heads, small, other, suffix):
    name = "IMG_0001.mkv" if suffix in VIDEOS else "IMG_0001.png"
    save(small, f"a/{name}")
    save(other, f"b/{name}")
    options, result = ("-o", "out", "--format", suffix), Path(f"out/IMG_0001.{suffix}")
    assert heads("a", *options).status == 0
    first, before = result.read_bytes(), stamps()
    assert "1 skipped" in heads("a", *options).out
    assert heads("b", *options).failed_with(result, "another input", "--overwrite")
    assert stamps() == before

    for edited in (with_one_bit_flipped(first), first + b"\0", first[:-1], first[1:]):
        result.write_bytes(edited)
        assert heads("a", *options).failed_with(result, "edited")
        assert contents("out") == {result.name: edited}

    assert heads("a", *options, "--overwrite").status == 0
    assert "1 upscaled x2" in heads("a", *options, "--scale", 2).out


@pytest.mark.parametrize("suffix", PICTURES)
def test_a_result_holds_the_picture_and_nothing_else(heads, small, suffix):
    save(small, "a.png")
    assert heads("a.png", "-o", f"big.{suffix}").status == 0
    save_picture(
        keras_gln.upscale(np.asarray(small), fast=True), plain := io.BytesIO(), f".{suffix}"
    )
    assert Path(f"big.{suffix}").read_bytes() == plain.getvalue()
    with av.open(f"big.{suffix}") as file:
        assert [frame.width for frame in file.decode(video=0)] == [128]


@pytest.mark.parametrize("name", ["big.gif", "big.png", "big.mkv", "big.mp4"])
def test_ffmpeg_has_no_complaint_about_a_clip(heads, small, other, name):
    save(small, "a.mp4")
    small.save("a.gif", save_all=True, append_images=[other.copy(), small.copy()], duration=100)
    assert heads("a.mp4" if name[-3:] in VIDEOS else "a.gif", "-o", name).status == 0
    av.logging.set_level(av.logging.WARNING)
    try:
        with av.logging.Capture() as complaints, av.open(name) as file:
            assert len(list(file.decode(video=0))) == 3
    finally:
        av.logging.set_level(None)
    assert complaints == []


def test_neither_a_result_nor_its_record_names_the_users_files(gln, small):
    save(small, "private/secret.png")
    keras_gln.load("photo-x4").save("private/secret.keras")
    command = "upscale", "private/secret.png", "-o", "big.png", "--model", "private/secret.keras"
    first, second = (gln(*command, "--json", "-").out for _ in range(2))
    assert '"model": "private/secret.keras"' in first
    assert second == first
    written = Path("big.png").read_bytes() + Path(".gln-record").read_bytes()
    assert not any(word in written for word in (b"private", b"secret", b"big.png"))
    assert Path(".gln-record").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("options", [[], ["--save-faces"], ["--save-faces", "--format", "jpg"]])
def test_a_new_photo_under_a_used_name_is_a_clash(heads, small, other, options):
    save(small, "card/IMG_0001.jpg")
    heads("card", "-o", "out", "--save-faces")
    before = stamps("out")
    save(other, "card/IMG_0001.jpg")
    assert heads("card", "-o", "out", *options).failed_with("another input")
    assert stamps("out") == before


def test_the_faces_of_a_names_last_photo_outlast_its_result(photos, small, other):
    save(small, "a.png")
    photos("a.png", "-o", "out", "--save-faces")
    Path("out/a.png").unlink()
    save(other, "a.png")
    assert photos("a.png", "-o", "out", "--save-faces", "--no-detect").status == 0
    assert files_in("out") == ["a.faces/001.png", "a.png"]


def test_a_replacement_keeps_the_mode(heads, small):
    save(small, "a.png")
    command = "a.png", "-o", "out", "--sheet", "--save-faces", "--json", "out/report.jsonl"
    heads(*command)
    for name in files_in("out"):
        Path("out", name).chmod(0o640)
    before = stamps("out")
    assert heads(*command, "--scale", 2).status == 0
    assert not stamps("out").items() & before.items()
    assert {Path("out", name).stat().st_mode & 0o777 for name in before} == {0o640}


@pytest.mark.parametrize("options", [[], ["--save-faces"]])
def test_a_replacement_that_fails_deletes_nothing(photos, photo, options):
    save(photo, "a.png")
    photos("a.png", "-o", "out", "--save-faces", "--scale", 1)
    before, limits = contents("out"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, limits[1]))  # enough for a face
    try:
        finished = photos("a.png", "-o", "out", *options)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert finished.failed_with("out/a.png", "File too large")
    assert contents("out") == before
    assert "1 skipped" in photos("a.png", "-o", "out", "--save-faces", "--scale", 1).out


@pytest.mark.parametrize("name", ["precious.jpg", "precious.png", "precious.mp4"])
def test_a_named_file_is_replaced_only_for_the_same_input(heads, small, other, name):
    suffix = Path(name).suffix
    save(small, f"x{suffix}", name)
    save(other, f"y{suffix}")
    before = contents()
    assert heads(f"x{suffix}", "-o", name).failed_with(name, "did not write")
    assert contents() == before
    assert heads(f"x{suffix}", "-o", name, "--overwrite").status == 0
    assert "1 upscaled" in heads(f"x{suffix}", "-o", name, "--scale", 2).out
    assert heads(f"y{suffix}", "-o", name).failed_with(name, "another input")


def test_a_name_that_a_script_reserved_is_taken(heads, small):
    save(small, "a.png")
    Path("tmp.png").touch()
    assert heads("a.png", "-o", "tmp.png").status == 0
    assert Image.open("tmp.png").size == (128, 128)


def test_one_name_typed_in_two_folders_is_two_inputs(heads, small, other, monkeypatch):
    save(small, "a/x.png")
    save(other, "b/x.png")
    monkeypatch.chdir("a")
    assert heads("x.png", "-o", "../out").status == 0
    monkeypatch.chdir("../b")
    assert heads("x.png", "-o", "../out").failed_with("another input")


@pytest.mark.parametrize("overwrite", [[], ["--overwrite"]])
@pytest.mark.parametrize(
    "arguments",
    [
        ["in/a.png", "-o", "in/../in/a.png"],
        ["in", "-o", "in"],
        ["in", "-o", "link"],
        ["in/a.png", "-o", "hard.png"],
        ["in/a.png", "-o", "soft.png"],
        ["in/a.png", "-o", "out", "--json", "hard"],
    ],
)
def test_no_input_is_overwritten(heads, small, arguments, overwrite):
    save(small, "in/a.png")
    Path("link").symlink_to("in")
    Path("soft.png").symlink_to("in/a.png")
    os.link("in/a.png", "hard.png")
    os.link("in/a.png", "hard")
    before = contents()
    assert heads(*arguments, *overwrite).failed_with("would overwrite the input")
    assert contents() == before


def test_an_earlier_result_is_safe_while_it_is_an_input(heads, small):
    save(small, "a.jpg")
    heads("a.jpg", "-o", "a.png")
    assert heads("a.png", "-o", "a.png", "--overwrite").failed_with("the input")


def test_a_link_is_the_users_and_is_never_written_through(heads, small, other):
    save(small, "a.png")
    save(other, "precious.png")
    Path("link.png").symlink_to("precious.png")
    Path("dangling.png").symlink_to("nowhere.png")
    for name in ("link.png", "dangling.png"):
        assert heads("a.png", "-o", name).failed_with("would overwrite")
        assert heads("a.png", "-o", name, "--overwrite").status == 0
    np.testing.assert_array_equal(Image.open("precious.png"), other)
    assert not Path("nowhere.png").exists()


def test_a_folder_in_the_way_stays(heads, small):
    save(small, "a.png", "out/a.png/inside.png")
    assert heads("a.png", "-o", "out", "--overwrite").failed_with("not a file")


@pytest.mark.parametrize("name", ["out/a.sheet.png", "out/a.faces/001.png", "report.jsonl"])
def test_the_rule_holds_for_the_files_beside_a_result(heads, small, name):
    save(small, "a.png")
    command = "a.png", "-o", "out", "--sheet", "--save-faces", "--json", "report.jsonl"
    assert heads(*command).status == heads(*command, "--scale", 2).status == 0
    Path(name).write_bytes(with_one_bit_flipped(Path(name).read_bytes()))
    before = contents("out"), Path(name).read_bytes()
    assert heads(*command).failed_with(name, "edited")
    assert (contents("out"), Path(name).read_bytes()) == before
    assert heads(*command, "--overwrite").status == 0


def test_a_sheet_never_takes_the_name_of_a_result(heads, small, other):
    save(small, "in/a.png")
    save(other, "in/a.sheet.png")
    assert heads("in", "-o", "out", "--sheet", "--overwrite").failed_with("its sheet would")
    assert Image.open("out/a.sheet.png").size == (128, 128)


@pytest.mark.parametrize("has_links", [True, False])
def test_a_file_that_appears_during_the_work_is_kept(heads, small, monkeypatch, has_links):
    def refuse(*paths):
        raise PermissionError("as on a memory card")

    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    save(small, "a.mp4")
    job, settings = make_plan(["a.mp4"], "big.mp4"), Settings(fast=True)
    (outcome,) = run_job(job, settings, on_progress=lambda _: Path("big.mp4").write_text("mine"))
    assert "would overwrite big.mp4" in outcome.error
    assert Path("big.mp4").read_text() == "mine"
    assert heads("a.mp4", "-o", "free.mp4").status == 0
    assert files_in(".") == ["a.mp4", "big.mp4", "free.mp4"]
