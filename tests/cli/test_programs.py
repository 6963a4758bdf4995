"""The options for other programs: reports, boxes and pipes."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path
from threading import Thread

import av
import numpy as np
import pytest
from disk import contents, files_in, save
from PIL import Image
from references import largest_difference

import keras_gln


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write_lines(path, *entries, encoding="utf-8"):
    Path(path).write_text("".join(json.dumps(entry) + "\n" for entry in entries), encoding)


def piped(given, *arguments):
    command = [sys.executable, "-m", "keras_gln", "upscale", "--fast", *arguments]
    return subprocess.run(command, input=given, capture_output=True)


def test_a_report_has_a_line_for_each_input_even_on_a_rerun(photos, photo, small):
    save(photo, "in/a.png")
    save(small, "in/c\n.mp4", "in/d.png", "out/d.png")
    Path("in/b.png").write_text("damaged")
    command = "gone.png", "in", "-o", "out"
    photos(*command)
    assert "2 skipped" in photos(*command, "--json", "skipped.jsonl").out
    Path("out/a.png").unlink(), Path("out/c\n.mp4").unlink()
    finished = photos(*command, "--json", "report.jsonl")
    lines = lines_of("report.jsonl")
    assert lines == lines_of("skipped.jsonl")
    assert [(line["input"], line["output"], len(line["faces"])) for line in lines] == [
        ("gone.png", None, 0),
        ("in/a.png", "out/a.png", 3),
        ("in/b.png", None, 0),
        ("in/c\n.mp4", "out/c\n.mp4", 1),
        ("in/d.png", None, 0),
    ]
    assert [f"gln: {line['error']}" for line in lines if line["error"]] == finished.errors
    usual = ["input", "output", "error", "faces"]
    assert [list(line) for line in lines] == [usual, usual, usual, [*usual, "tracks"], usual]
    for listed, found in zip(lines[1]["faces"], keras_gln.find_faces(photo), strict=True):
        assert list(listed) == ["box", "landmarks", "score", "resolution", "model", "trusted"]
        assert listed.pop("trusted") == (found.resolution >= 24)
        assert listed.pop("model") in ("face-x4", "face-x8")
        for name, value in listed.items():
            np.testing.assert_allclose(value, getattr(found, name), atol=0.06)


def test_a_face_that_is_left_alone_has_no_model(heads, portrait):
    save(portrait, "a.png")
    finished = heads("a.png", "-o", "out", "--scale", 1, "--json", "-")
    assert json.loads(finished.out)["faces"][0]["model"] is None
    assert finished.errors == ["1 upscaled x1 into out, 0 faces restored"]


def test_a_report_read_back_as_boxes_gives_the_same_picture(photos, photo):
    save(photo.rotate(20, Image.Resampling.BICUBIC, expand=True), "a.png")
    photos("a.png", "-o", "found.png", "--json", "found.jsonl")
    options = "--boxes", "found.jsonl", "--no-detect", "--json"
    assert photos("./a.png", "-o", "given.png", *options, "given.jsonl").status == 0
    found, given = (lines_of(name)[0]["faces"] for name in ("found.jsonl", "given.jsonl"))
    assert [face["landmarks"] for face in given] == [face["landmarks"] for face in found] != []
    assert largest_difference(Image.open("given.png"), Image.open("found.png")) <= 4
    before = contents()
    overwriting = photos("a.png", "-o", "given.png", *options, "found.jsonl", "--overwrite")
    assert overwriting.failed_with("the input found.jsonl")
    assert contents() == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_input_gets_its_own_boxes(photos, photo, encoding):
    save(photo, "job/in/a.png", "job/in/b.png")
    entry = {"input": "in/b.png", "faces": [{"box": [100, 60, 20, 24]}]}
    write_lines("job/boxes.jsonl", entry, encoding=encoding)
    command = "job/in", "-o", "out", "--boxes", "job/boxes.jsonl", "--json", "report.jsonl"
    for options, counts in (([], [3, 4]), (["--no-detect"], [0, 1])):
        assert photos(*command, *options).status == 0
        assert [len(line["faces"]) for line in lines_of("report.jsonl")] == counts
    changed = np.argwhere(np.asarray(Image.open("out/a.png")) != Image.open("out/b.png"))[:, :2] / 4
    assert largest_difference((changed.min(0) + changed.max(0)) / 2, (72, 110)) < 3

    entry["faces"][0]["box"][0] = 90
    write_lines("job/boxes.jsonl", entry)
    assert photos(*command, "--no-detect").out.startswith("1 upscaled x4 into out, 1 skipped")


def test_an_entry_of_boxes_may_run_over_several_lines(photos, small):
    save(small, "a.png", "b.png")
    faces = [{"box": [6, 6, 20, 20]}]
    text = "".join(json.dumps({"input": f"{n}.png", "faces": faces}, indent=2) + "\n" for n in "ab")
    Path("boxes.json").write_text(text)
    command = "a.png", "b.png", "-o", "out", "--boxes", "boxes.json", "--no-detect"
    assert photos(*command).out.strip() == "2 upscaled x4 into out, 2 faces restored"
    Path("boxes.json").write_text(text + "{")
    assert photos(*command).failed_with(
        "boxes.json: not valid JSON: Expecting property name", f"line {len(text.splitlines()) + 1}"
    )


@pytest.mark.parametrize(
    "layout",
    [
        lambda entries: json.dumps(entries, indent=2),
        # Version 0.2 ended a report's last line in 64 blanks and tabs.
        lambda entries: "\n".join(map(json.dumps, entries)) + 32 * " \t" + "\n",
    ],
    ids=["an array", "a report of 0.2"],
)
def test_boxes_are_read_from(photos, small, layout):
    save(small, "a.png", "b.png")
    face = {"box": [6, 6, 20, 20], "landmarks": None, "score": None, "model": "face-x4"}
    Path("boxes").write_text(layout([{"input": f"{n}.png", "faces": [face]} for n in "ab"]))
    finished = photos("a.png", "b.png", "-o", "out", "--boxes", "boxes", "--no-detect")
    assert (finished.out, finished.errors) == ("2 upscaled x4 into out, 2 faces restored\n", [])


def test_without_detection_lines_and_inputs_that_do_not_pair_up_are_named(photos, small):
    save(small, "in/a.png", "in/b.png")
    write_lines("boxes", {"input": "in/a.png", "faces": []}, {"input": "in/B.jpg", "faces": []})
    assert photos("in", "-o", "out", "--boxes", "boxes").errors == []
    finished = photos("in", "-o", "out", "--boxes", "boxes", "--no-detect")
    assert finished.status == 0
    assert finished.errors == [
        "gln: in/b.png: boxes has no line for it, so no face is restored",
        "gln: boxes: its line for in/B.jpg matches no input",
    ]


def test_every_pages_faces_count(photos, small):
    small.save("a.tif", save_all=True, append_images=[small.resize((16, 16)), small.copy()])
    finished = photos("a.tif", "-o", "out", "--json", "report.jsonl")
    assert "3 faces restored, 1 below the useful range" in finished.out
    faces = lines_of("report.jsonl")[0]["faces"]
    assert [(face["page"], face["trusted"]) for face in faces] == [(1, True), (2, False), (3, True)]


def test_a_report_gives_way_to_that_of_any_later_job(heads, small):
    save(small, "a.png")
    for out in ("one", "two"):
        assert heads("a.png", "-o", out, "--json", "report.jsonl").status == 0
        assert lines_of("report.jsonl")[0]["output"] == f"{out}/a.png"


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ([], "line 1 is not like"),
        ([{"input": "a.png", "faces": []}, 7], "entry 2 of the array is not like"),
        ({"input": "a.png"}, "line 1 is not like"),
        ({"input": None, "faces": []}, "line 1 is not like"),
        ({"input": "a.png", "faces": [[1, 1, 9, 9]]}, "line 1 is not like"),
        ({"input": "a.png", "faces": [{"box": [1, 1, 9]}]}, "line 1 is not like"),
        ({"input": "a.png", "faces": [{"box": [1, 1, 9, 9], "landmarks": [1]}]}, "line 1 is not"),
        ({"input": "a.png", "faces": [{"box": [0.1, 0.1, 0.5, 0.5]}]}, "fractions"),
        ({"input": "elsewhere/a.png", "faces": []}, "no line has one of these inputs"),
    ],
)
def test_bad_boxes_get_one_line(photos, small, entry, cause):
    save(small, "a.png")
    write_lines("boxes.jsonl", entry)
    assert photos("a.png", "-o", "out", "--boxes", "boxes.jsonl").failed_with(cause)
    assert files_in(".") == ["a.png", "boxes.jsonl"]


def test_a_picture_goes_from_pipe_to_pipe(gln, small):
    save(small, "a.webp")
    finished = piped(Path("a.webp").read_bytes(), "-", "-o", "-", "--json", "report.jsonl")
    expected = keras_gln.upscale("a.webp", fast=True)
    np.testing.assert_array_equal(
        Image.open(io.BytesIO(finished.stdout), formats=["PNG"]), expected
    )
    assert finished.stderr.startswith(b"1 upscaled x4 into -")
    assert [(line["input"], line["output"]) for line in lines_of("report.jsonl")] == [("-", "-")]
    assert files_in(".") == ["a.webp", "report.jsonl"]


def test_a_reader_that_stops_early_gets_no_complaint(gln, small):
    save(small, "a.png")
    command = [sys.executable, "-m", "keras_gln", "upscale", "--fast", "a.png", "-o", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_a_video_goes_from_pipe_to_pipe(gln, small):
    save(small, "a.mp4")
    finished = piped(Path("a.mp4").read_bytes(), "-", "-o", "-", "--format", "mp4")
    with av.open(io.BytesIO(finished.stdout), format="mp4") as video:
        assert [frame.width for frame in video.decode(video=0)] == [128] * 3


def test_a_bad_pipe_is_named_as_it_was_given(gln):
    finished = piped(b"no picture", "-", "-o", "-")
    assert (finished.returncode, finished.stdout) == (1, b"")
    assert finished.stderr.startswith(b"gln: -: it is not in a known format")


def test_a_named_pipe_is_read(heads, small):
    save(small, "a.png")
    os.mkfifo("pipe")
    Thread(target=Path("pipe").write_bytes, args=[Path("a.png").read_bytes()], daemon=True).start()
    assert heads("pipe", "-o", "out").status == 0
    assert files_in("out") == ["pipe.png"]


def test_a_report_goes_to_an_open_descriptor(heads, small):
    save(small, "a.png")
    with open("log", "w") as log:
        print("{}", file=log, flush=True)
        assert heads("a.png", "-o", "out", "--json", f"/dev/fd/{log.fileno()}").status == 0
    assert [line.get("input") for line in lines_of("log")] == [None, "a.png"]
