import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageFilter
from references import blur_and_sample, psnr

import keras_gln


def scores():
    rows = json.loads(Path("evaluation/scores.json").read_text())
    return {(row["scale"], row["condition"], row["method"]): row for row in rows}


def test_scores_match_an_independent_computation(gln, portrait):
    Path("faces").mkdir()
    portrait.convert("L").save("faces/a.png")
    finished = gln(
        "evaluate", "--data", "faces", "--model", "paper-x4", "paper-x8", "--condition", "all"
    )
    assert finished.status == 0
    assert len(scores()) == 2 * 5 * 3
    assert Image.open("evaluation/sheet.png").height > 2 * 5 * 4 * 128

    truth = portrait.convert("L").crop((45, 45, 205, 205)).resize((128, 128))
    for scale in (4, 8):
        small = Image.fromarray(blur_and_sample(truth, scale, 0.3 * scale).round().astype(np.uint8))
        results = {
            "nearest": small.resize((128, 128), Image.Resampling.NEAREST),
            "bicubic": small.resize((128, 128)),
            f"paper-x{scale}": keras_gln.upscale(small, aligned=True, model=f"paper-x{scale}"),
        }
        for method, result in results.items():
            score = scores()[scale, "clean", method]
            assert score["psnr"] == pytest.approx(psnr(truth, result), abs=0.005)
            assert score["ssim"] == pytest.approx(
                tf.image.ssim(np.atleast_3d(truth), np.atleast_3d(result), 255).numpy(), abs=2e-4
            )
            assert f"{score['psnr']:.2f}" in finished.out


def test_each_condition_is_as_the_benchmark_defines_it(gln, portrait):
    grey = portrait.convert("L")
    Path("faces").mkdir()
    grey.save("faces/a.png")
    assert gln("evaluate", "--data", "faces", "--condition", "all").status == 0

    rng = np.random.default_rng(0)
    tilted, half = (
        grey.rotate(rng.uniform(-12, 12), Image.Resampling.BICUBIC),
        80 * rng.uniform(0.85, 1.15),
    )
    x, y = 125 + rng.uniform(-10, 10, 2)
    loose = tilted.resize((128, 128), box=(x - half, y - half, x + half, y + half))
    truth = grey.crop((45, 45, 205, 205)).resize((128, 128))
    small = truth.resize((32, 32))
    small.save("small.jpg", quality=75)
    noisy = (np.asarray(small) + rng.normal(0, 5, (32, 32))).round().clip(0, 255).astype(np.uint8)
    pairs = {
        "resized": (truth, small),
        "jpeg": (truth, Image.open("small.jpg")),
        "noisy": (truth, Image.fromarray(noisy)),
        "loose": (loose, loose.resize((32, 32))),
    }
    for condition, (wanted, given) in pairs.items():
        expected = psnr(wanted, given.resize((128, 128)))
        assert scores()[4, condition, "bicubic"]["psnr"] == pytest.approx(expected, abs=0.02)


def test_a_damaged_picture_is_named_and_left_out(gln, truth):
    Path("faces").mkdir()
    truth.save("faces/a.png")
    Path("faces/b.png").touch()
    assert gln("evaluate", "--data", "faces").failed_with("b.png")
    assert scores()[4, "clean", "bicubic"]["faces"] == 1


def test_a_model_of_the_other_scale_is_refused(gln, faces):
    assert gln("evaluate", "--data", faces, "--model", "paper-x8", "--scale", 4).failed_with(
        "x8 model"
    )


def test_the_report_is_one_file_in_which_names_stay_text(gln, truth):
    Path("faces").mkdir()
    for number, name in enumerate(["<b>a&b", *"cdefgh"]):
        truth.filter(ImageFilter.GaussianBlur(number / 2)).save(f"faces/{name}.png")
    finished = gln("evaluate", "--data", "faces")
    page = Path("evaluation/report.html").read_text()
    assert "&lt;b&gt;a&amp;b.png" in page
    assert "<b>" not in page
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}
    for figure in finished.out.splitlines()[4].split()[3:]:
        assert f"<td>{figure}</td>" in page
    best, typical, worst = np.reshape(re.findall(r", (\S+) dB</fig", page), (3, 3)).astype(float)
    assert best[0] > typical[0] > worst[0]
    assert worst[0] == pytest.approx(scores()[4, "clean", "face-x4"]["worst_gain"], abs=0.006)


def test_mosaics_are_scored_for_each_head_size(gln, faces):
    finished = gln("evaluate", "--data", faces, "--mosaics", "--limit", 7)
    rows = [line.split() for line in finished.out.splitlines() if line[:1].isdigit()]
    assert [int(row[0]) for row in rows] == [16, 20, 24, 32, 40, 48, 64]
    assert {row[2] for row in rows[2:]} == {"100.0%"}  # a smaller lone tile is taken as one head
    assert min(float(row[4]) for row in rows) > 1


def test_an_ablation_gives_each_network_the_same_samples(gln, faces):
    assert gln("ablate", "--data", faces).failed_with("needs a test/ folder")
    for split, person in (("train", 0), ("val", 1), ("test", 2)):
        shutil.copytree(faces / f"person{person}", f"faces/{split}")
    assert gln("ablate", "--data", "faces", "--samples", 12, "--arch", "gn-only").status == 0
    record = json.loads(Path("runs/ablation/gn-only/run.json").read_text())
    assert record["steps"] * record["settings"]["batch_size"] == 16
    rows = json.loads(Path("runs/ablation/scores.json").read_text())
    assert (rows[-1]["scale"], rows[-1]["faces"]) == (8, 2)
