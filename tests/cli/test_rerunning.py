"""A rerun does what is missing or out of date, and tidies up after the runs before it."""

import itertools
import os
import random
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import keras
import numpy as np
import pytest
from disk import contents, files_in, save, stamps
from PIL import Image

import keras_gln
from keras_gln.batch.job import run_job
from keras_gln.batch.plan import make_plan
from keras_gln.batch.settings import Settings
from keras_gln.serve.export import export
from keras_gln.serve.server import Server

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
    finished = heads("in", "-o", "out", "--overwrite")
    assert finished.out.startswith("2 upscaled x4 into out, 2 skipped")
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
    monkeypatch.setattr("keras_gln.batch.settings.__version__", "99")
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


def test_a_new_version_on_the_server_does_all_again(gln, small):
    save(small, "a.png")
    first = export("face-x4", "models")
    with Server("models", port=0) as server:
        command = "upscale", "a.png", "-o", "out", "--server", server.address, "--model", "face-x4"
        assert [gln(*command).out[0] for _ in range(2)] == ["1", "0"]
        shutil.copytree(first, first.with_name(str(int(first.name) + 1)))
        server.repository.refresh()
        assert [gln(*command).out[0] for _ in range(2)] == ["1", "0"]


def test_results_are_known_after_a_move_or_a_copy(heads, small):
    save(small, "old/in/a.png")
    heads("old/in", "-o", "old/out")
    shutil.copytree("old/out", "copy", copy_function=shutil.copyfile)
    Path("old").rename("new")
    assert "1 skipped" in heads("new/in", "-o", "copy").out
    assert heads("new/in", "-o", "new/out", "--scale", 2).out.startswith("1 upscaled")


def test_output_folders_may_nest(heads, small):
    save(small, "in/one/a.png", "in/two/b.png")
    heads("in/one", "-o", "out/one")
    assert heads("in", "-o", "out").out.startswith("1 upscaled x4 into out, 1 skipped")
    assert "1 skipped" in heads("in/two", "-o", "out/two").out


DAMAGE = {
    "deleted": lambda record: record.unlink(),
    "emptied": lambda record: record.write_bytes(b""),
    "overwritten": lambda record: record.write_text(100 * "not a database"),
    "cut short": lambda record: record.write_bytes(record.read_bytes()[:5000]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_lost_record_loses_no_result(heads, small, damage):
    save(small, "in/a.png")
    heads("in", "-o", "out")
    before = stamps("out")
    DAMAGE[damage](Path("out/.gln-record"))
    save(small, "in/b.png")
    *warnings, clash = heads("in", "-o", "out", "--scale", 2).errors
    assert "out/a.png" in clash
    assert ".gln-record is lost" in clash
    is_damaged = damage in ("overwritten", "cut short")
    assert ["out/.gln-record is damaged" in line for line in warnings] == [True] * is_damaged
    assert before.items() < stamps("out").items()
    finished = heads("in", "-o", "out", "--scale", 2, "--overwrite")
    assert finished.out.startswith("1 upscaled x2 into out, 1 skipped")
    assert finished.errors == []


def test_results_are_written_where_no_record_can_be(heads, small):
    save(small, "in/a.png", "in/b.png")
    Path("out/.gln-record").mkdir(parents=True)
    finished = heads("in", "-o", "out")
    assert (finished.status, files_in("out")) == (0, ["a.png", "b.png"])
    assert ["out/.gln-record cannot be used" in line for line in finished.errors] == [True]


def test_the_record_keeps_nothing_of_a_replaced_result(photos, small):
    save(small, "a.png")
    photos("a.png", "-o", "out", "--no-detect", "--box", "4.25,5.75,20,21")
    assert b"5.75" in Path("out/.gln-record").read_bytes()
    photos("a.png", "-o", "out", "--no-detect")
    assert b"5.75" not in Path("out/.gln-record").read_bytes()
    assert sorted(os.listdir("out")) == [".gln-record", "a.png"]


def test_earlier_results_are_inputs_only_by_name(heads, small):
    save(small, "t/a.png", "t/b.mp4")
    heads("t", "-o", "t/up2", "--scale", 2, "--format", "jpg")
    heads("t/a.png", "-o", "t/big.png", "--sheet", "--save-faces")
    finished = heads("t", "-o", "t/up4")
    assert "5 earlier results passed over" in finished.out
    named = ["big.faces/001.png", "big.png", "big.sheet.png", "up2/a.jpg", "up2/b.mp4"]
    assert [line.split(": ")[1] for line in finished.errors] == [f"t/{name}" for name in named]
    assert files_in("t/up4") == ["a.png", "b.mp4"]
    assert heads("t/up2", "-o", "again").failed_with("only earlier results")
    assert heads("t/up2/a.jpg", "-o", "again").status == 0


def test_the_output_folder_holds_no_inputs(heads, small):
    save(small, "in/a.png", "in/big/mine.png")
    for _ in range(2):
        finished = heads("in", "-o", "in/big")
        assert finished.status == 0
        assert [line.split(": ")[1] for line in finished.errors] == ["in/big/mine.png"]
    assert files_in("in") == ["a.png", "big/a.png", "big/mine.png"]


def test_results_may_lie_beside_their_inputs(heads, small):
    save(small, "a.jpg")
    assert [heads(".", "-o", ".", "--save-faces").errors for _ in range(2)] == [[], []]
    assert files_in(".") == ["a.faces/001.png", "a.jpg", "a.png"]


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


def test_saved_faces_last_as_long_as_their_result(heads, small):
    save(small, "a.png")
    heads("a.png", "-o", "out", "--save-faces")
    heads("a.png", "-o", "out", "--sheet")
    heads("a.png", "-o", "out", "--format", "jpg", "--scale", 2)
    assert files_in("out/a.faces") == ["001.png"]
    heads("a.png", "-o", "out", "--scale", 2)
    assert not Path("out/a.faces").exists()


@pytest.mark.parametrize("is_replacing", [False, True])
def test_a_job_killed_at_any_step_ends_as_if_it_had_not_been(heads, small, is_replacing):
    save(small, "a.png")
    command = "a.png", "-o", "out", "--sheet", "--save-faces", "--json", "out/report.json"
    heads(*command)
    expected = contents("out")
    for change in itertools.count(1):
        shutil.rmtree("out")
        if is_replacing:
            heads(*command, "--scale", 2)
        if not killed_at(change, *command):
            break
        assert heads(*command).errors == []
        assert contents("out") == expected
    assert change > 8


def test_partial_files_of_a_running_job_are_left_to_it(heads, small):
    save(small, "a.mp4", "b.png")
    Path("out").mkdir()
    Path("out/.gln-partial-notes.png").write_text("the user's")
    Path(f"out/.gln-partial-{32 * 'a'}.png").write_text("a dead job's")
    job = make_plan(["a.mp4"], "out")
    (outcome,) = run_job(
        job, Settings(fast=True), on_progress=lambda _: heads("b.png", "-o", "out")
    )
    assert outcome.error is None
    assert files_in("out") == [".gln-partial-notes.png", "a.mp4", "b.png"]


def test_two_jobs_that_want_the_same_names_lose_nothing(heads, small, other):
    names = [f"{number:02}.png" for number in range(100)]  # in the order that jobs take them
    save(small, *(f"a/{name}" for name in names))
    save(other, *(f"b/{name}" for name in names))

    def run(folder):
        return list(run_job(make_plan([folder], "out"), Settings(scale=2, fast=True)))

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(run, "ab")
    assert files_in("out") == names
    expected = [keras_gln.upscale(picture, 2, fast=True) for picture in (small, other)]
    for name, one, two in zip(names, first, second, strict=True):
        assert "another input" in (one.error or two.error)
        assert one.target or two.target
        np.testing.assert_array_equal(Image.open(f"out/{name}"), expected[bool(one.error)])


def test_a_cancelled_job_leaves_only_whole_results(heads, small):
    def cancel(share):
        raise KeyboardInterrupt

    save(small, "in/a.png", "in/b.mp4")
    with pytest.raises(KeyboardInterrupt):
        list(run_job(make_plan(["in"], "out"), Settings(fast=True), on_progress=cancel))
    assert files_in("out") == ["a.png"]


class Household:
    """Two folders of like-named inputs, one of results, and a user who meddles with all three.

    Each input is flat, at a level of its own, so any file shows which one it was made from.
    """

    def __init__(self, heads, seed):
        self.heads, self.rng = heads, random.Random(seed)
        self.levels, self.level_of_input = itertools.count(24, 8), {}
        self.users_bytes, self.owners = {}, {}
        for name in ("a/x.png", "a/y.png", "b/x.png", "b/y.png"):
            self.change_input(name)

    def change_input(self, name=None):
        name = name or self.rng.choice(list(self.level_of_input))
        level = self.level_of_input[name] = next(self.levels)
        save(Image.new("L", (32, 32), level), name)
        self.users_bytes[name] = Path(name).read_bytes()

    def edit_result(self):
        ending = self.rng.choice([".png", ".sheet.png", ".faces/001.png"])
        path = Path("out", self.rng.choice("xy") + ending)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(b"edited")
        self.users_bytes[str(path)] = path.read_bytes()

    def delete_results(self):
        for name in self.files_of(self.rng.choice("xy")):
            Path(name).unlink()
            self.users_bytes.pop(name, None)
            self.owners.pop(name, None)

    def interrupt(self):
        killed_at(self.rng.randint(1, 10), *self.command())

    def upscale(self):
        folder, _, _, _, scale, *_ = command = self.command()
        errors = "".join(self.heads(*command).errors)
        assert not list(Path("out").rglob(".gln-partial*"))
        for stem in "xy":
            level = self.level_of_input[f"{folder}/{stem}.png"]
            if f"{folder}/{stem}.png" in errors:
                owners = {self.owners.get(name, level) for name in self.files_of(stem)}
                assert owners - {level} or self.users_bytes.keys() & self.files_of(stem)
            else:
                assert Image.open(f"out/{stem}.png").width == 32 * scale
                assert level_of(f"out/{stem}.png") == level

    def check(self):
        """The user's files are intact, and no result is gone or has passed to another input."""
        assert self.users_bytes.items() <= contents().items()
        results = {*self.files_of("x"), *self.files_of("y")}
        gone = self.owners.keys() - results
        assert all(".faces/" in name for name in gone)  # which go with the result that they show
        self.owners = {name: owner for name, owner in self.owners.items() if name not in gone}
        for name in results - self.users_bytes.keys():
            owner = level_of(name)
            assert self.owners.setdefault(name, owner) == owner

    def command(self):
        extras = [option for option in ("--sheet", "--save-faces") if self.rng.random() < 0.5]
        return self.rng.choice("ab"), "-o", "out", "--scale", self.rng.choice([2, 4]), *extras

    def files_of(self, stem):
        names = [name for name in files_in(".") if name.startswith(f"out/{stem}.")]
        return [name for name in names if name.endswith(".png")]


def level_of(name):
    return 8 * round(Image.open(name).convert("L").getpixel((20, 20)) / 8)


@pytest.mark.parametrize("seed", range(6))
def test_no_run_of_events_loses_a_byte_of_the_users(heads, seed):
    home = Household(heads, seed)
    events = [
        home.upscale,
        home.interrupt,
        home.edit_result,
        home.change_input,
        home.delete_results,
    ]
    for event in home.rng.choices(events, [10, 2, 2, 3, 3], k=25):
        event()
        home.check()
