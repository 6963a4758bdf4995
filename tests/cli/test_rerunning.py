"""A rerun does what is missing or out of date, and tidies up after the runs before it."""

import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from disk import contents, files_in, save, stamps
from PIL import Image, PngImagePlugin

import keras_gln
from keras_gln.upscaling.batch import Cancelled, carry_out
from keras_gln.upscaling.plan import plan
from keras_gln.upscaling.settings import Settings

# The command, killed as it is about to change a folder for the nth time.
DYING = """
import itertools, os, signal, sys
from keras_gln.cli import main

changes = itertools.count(1)

def die_in_turn(event, details):
    if event in ("os.link", "os.rename", "os.remove") and next(changes) == int(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)

sys.dont_write_bytecode = True
sys.addaudithook(die_in_turn)
main(["upscale", "--aligned", "--fast", *sys.argv[2:]])
"""


def killed_at(change, *arguments):
    command = [sys.executable, "-c", DYING, *map(str, [change, *arguments])]
    return subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL


def test_only_what_is_new_or_changed_is_done(heads, small, other):
    save(small, "in/changed.png", "in/same.png", "in/touched.png")
    heads("in", "-o", "out")
    before = stamps("out")
    save(other, "in/changed.png", "in/new.png")
    Path("in/touched.png").touch()
    assert heads("in", "-o", "out").out.startswith("2 upscaled x4 into out, 2 skipped")
    assert dict(stamps("out").items() - before.items()).keys() == {"changed.png", "new.png"}
    expected = keras_gln.upscale(other, fast=True)
    np.testing.assert_array_equal(Image.open("out/changed.png"), expected)


@pytest.mark.parametrize(
    "change",
    [
        *(["--scale", 2], ["--strength", 1], ["--aligned"], ["--no-detect"]),
        *(["--box", "4,4,20,21"], ["--keep-metadata"], ["--sheet"], ["--save-faces"]),
    ],
)
def test_other_settings_are_done_once(photos, small, change):
    save(small, "a.png")
    photos("a.png", "-o", "out")
    assert photos("a.png", "-o", "out", *change).out.startswith("1 upscaled")
    assert photos("a.png", "-o", "out", *change).out.startswith("0 upscaled")


def test_a_new_version_does_all_again(heads, small, monkeypatch):
    save(small, "a.png")
    heads("a.png", "-o", "out")
    monkeypatch.setattr("keras_gln.upscaling.settings.__version__", "99")
    assert heads("a.png", "-o", "out").out.startswith("1 upscaled")


def test_a_model_that_was_trained_further_does_all_again(gln):
    save(Image.new("L", (32, 32), 100), "a.png")
    given, command = (
        keras.Input((32, 32, 1)),
        ("upscale", "a.png", "-o", "out", "--model", "m.keras"),
    )
    for gain in (1, 2):
        enlarged = keras.layers.Rescaling(gain)(keras.layers.UpSampling2D(4)(given))
        keras.Model(given, enlarged).save("m.keras")
        assert [gln(*command).out[0] for _ in range(2)] == ["1", "0"]
        assert np.mean(Image.open("out/a.png")) == pytest.approx(100 * gain, abs=1)


def test_results_are_known_after_a_move_or_a_copy(heads, small, other):
    save(small, "old/in/a.png")
    heads("old/in", "-o", "old/out")
    shutil.copytree("old/out", "copy", copy_function=shutil.copyfile)
    Path("old").rename("new")
    assert "1 skipped" in heads("new/in", "-o", "copy").out
    save(other, "new/in/a.png")
    assert heads("new/in", "-o", "new/out").out.startswith("1 upscaled")


def test_earlier_results_are_inputs_only_by_name(heads, small):
    save(small, "t/a.png", "t/b.mp4")
    tag = PngImagePlugin.PngInfo()
    tag.add_text("Software", "keras-gln")
    small.save("t/by-version-0.1.png", pnginfo=tag)
    heads("t", "-o", "t/up2", "--scale", 2, "--format", "jpg")
    heads("t/a.png", "-o", "t/big.png", "--sheet", "--save-faces")
    assert "6 earlier results passed over" in heads("t", "-o", "t/up4").out
    assert files_in("t/up4") == ["a.png", "b.mp4"]
    assert heads("t/up2", "-o", "again").failed_with("only earlier results")
    assert heads("t/up2/a.jpg", "-o", "again").status == 0


def test_the_output_folder_holds_no_inputs(heads, small):
    save(small, "in/a.png", "in/big/mine.png")
    assert heads("in", "-o", "in/big").status == 0
    assert files_in("in") == ["a.png", "big/a.png", "big/mine.png"]


def test_results_may_lie_beside_their_inputs(heads, small):
    save(small, "a.jpg")
    assert [heads(".", "-o", ".").status for _ in range(2)] == [0, 0]
    assert files_in(".") == ["a.jpg", "a.png"]


def test_stale_faces_are_cleared_but_not_the_users(photos, small):
    save(small.resize((90, 40)), "a.png")
    command = "a.png", "-o", "out", "--no-detect", "--save-faces"
    photos(*command, *(f"--box={left},5,12,14" for left in (2, 20, 40, 60)))
    Path("out/a.faces/003.png").rename("out/a.faces/gran.png")
    save(small, "out/a.faces/004.png")
    assert photos(*command, "--box=2,5,12,14").status == 0
    assert files_in("out/a.faces") == ["001.png", "004.png", "gran.png"]
    Path("out/a.faces/001.png").unlink()
    photos(*command, "--box=2,5,12,14")
    assert "001.png" in files_in("out/a.faces")
    assert photos(*command, "--overwrite").status == 0
    assert files_in("out/a.faces") == ["004.png", "gran.png"]


@pytest.mark.parametrize("change", range(1, 9))
def test_a_job_killed_at_any_step_ends_as_if_it_had_not_been(heads, small, change):
    save(small, "a.png")
    command = "a.png", "-o", "out", "--sheet", "--save-faces", "--json", "out/report.json"
    heads(*command)
    expected = contents("out")
    shutil.rmtree("out")
    assert killed_at(change, *command)
    assert heads(*command).status == 0
    assert contents("out") == expected


def test_partial_files_of_a_running_job_are_left_to_it(heads, small):
    save(small, "a.mp4", "b.png")
    Path("out").mkdir()
    Path("out/.gln-partial-notes.png").write_text("the user's")
    Path(f"out/.gln-partial-{32 * 'a'}.png").write_text("a dead job's")
    job = plan(["a.mp4"], "out")
    (outcome,) = carry_out(
        job, Settings(fast=True), on_progress=lambda _: heads("b.png", "-o", "out")
    )
    assert outcome.error is None
    assert files_in("out") == [".gln-partial-notes.png", "a.mp4", "b.png"]


def test_a_cancelled_job_leaves_only_whole_results(heads, small):
    def cancel(share):
        raise Cancelled

    save(small, "in/a.png", "in/b.mp4")
    with pytest.raises(Cancelled):
        list(carry_out(plan(["in"], "out"), Settings(fast=True), on_progress=cancel))
    assert files_in("out") == ["a.png"]


@pytest.mark.parametrize("seed", range(6))
def test_no_run_of_events_loses_a_byte_of_the_users(heads, seed):
    """Inputs are flat, so that a result's level shows which of them it came from."""
    rng, levels = random.Random(seed), iter(range(20, 240, 6))
    inputs, users, owners = {}, {}, {}

    def set_input(name):
        inputs[name] = next(levels)
        save(Image.new("L", (32, 32), inputs[name]), name)
        users[name] = Path(name).read_bytes()

    def edit():
        name = f"out/{rng.choice('xy')}{rng.choice(['.png', '.sheet.png', '.faces/001.png'])}"
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        with open(name, "ab") as file:
            file.write(b"edited")
        users[name] = Path(name).read_bytes()

    def upscale(is_killed):
        folder, scale = rng.choice("ab"), rng.choice([2, 4])
        extras = [option for option in ("--sheet", "--save-faces") if rng.random() < 0.5]
        command = folder, "-o", "out", "--scale", scale, *extras
        if is_killed:
            killed_at(rng.randint(1, 6), *command)
            return
        errors = "".join(heads(*command).errors)
        assert not any("partial" in name for name in files_in("out") if "faces" not in name)
        for stem in "xy":
            files = (name for name in files_in(".") if name.startswith(f"out/{stem}."))
            if f"{folder}/{stem}.png" in errors:
                assert any(name in users or owners.get(name, folder) != folder for name in files)
            else:
                result = Image.open(f"out/{stem}.png")
                assert result.width == 32 * scale
                assert np.mean(result) == pytest.approx(inputs[f"{folder}/{stem}.png"], abs=2)

    def owner_of(name):
        """Each new level is recorded before it can show in a result."""
        level = np.asarray(Image.open(name).convert("L"))[5, 5]
        return next(folder for folder, known in history if abs(known - int(level)) <= 2)

    for name in ("a/x.png", "a/y.png", "b/x.png", "b/y.png"):
        set_input(name)
    history = set()
    for _ in range(25):
        history |= {(name[0], level) for name, level in inputs.items()}
        event = rng.choices(["upscale", "kill", "edit", "change", "delete"], [10, 2, 2, 3, 3])[0]
        if event in ("upscale", "kill"):
            upscale(is_killed=event == "kill")
        elif event == "edit":
            edit()
        elif event == "change":
            set_input(rng.choice(list(inputs)))
        else:
            stem = f"out/{rng.choice('xy')}."
            for name in [name for name in files_in(".") if name.startswith(stem)]:
                Path(name).unlink()
                users.pop(name, None), owners.pop(name, None)
        assert users.items() <= contents().items()
        for name in files_in("."):
            if name not in users and "partial" not in name:
                assert owners.setdefault(name, owner_of(name)) == owner_of(name)
        assert owners.keys() <= set(files_in("."))
