import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageFilter
from references import blur_and_sample, psnr
from scipy import ndimage

import keras_gln


def scores(group=None):
    rows = json.loads(Path("evaluation/scores.json").read_text())
    rows = [row for row in rows if row["group"] == group]
    return {(row["scale"], row["condition"], row["method"]): row for row in rows}


def test_scores_match_an_independent_computation(gln, portrait):
    Path("faces").mkdir()
    portrait.convert("L").save("faces/Ada_Byron_0001.png")
    finished = gln(
        "evaluate", "--data", "faces", "--model", "paper-x8", "face-x4", "--condition", "all"
    )
    assert finished.status == 0
    assert len(scores()) == 2 * 5 * 3
    with Image.open("evaluation/sheet.png") as sheet:
        assert sheet.height > 2 * 5 * 4 * 128

    truth = portrait.convert("L").crop((45, 45, 205, 205)).resize((128, 128))
    for scale, model in ((4, "face-x4"), (8, "paper-x8")):
        small = Image.fromarray(blur_and_sample(truth, scale, 0.3 * scale).round().astype(np.uint8))
        results = {
            "nearest": small.resize((128, 128), Image.Resampling.NEAREST),
            "bicubic": small.resize((128, 128)),
            model: keras_gln.upscale(small, aligned=True, model=model),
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
    grey.save("faces/Ada_Byron_0001.png")
    assert gln("evaluate", "--data", "faces", "--condition", "all", "--fast").status == 0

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
        assert f">{figure}</td>" in page
    assert "<code>faces</code>" in page
    top = max(scores().values(), key=lambda row: row["psnr"])
    assert f"<strong>{top['method']}</strong>" in page
    assert f'<td class="best">{top["psnr"]:.2f}</td>' in page
    best, typical, worst = np.reshape(re.findall(r", (\S+) dB</fig", page), (3, 3)).astype(float)
    assert best[0] > typical[0] > worst[0]
    assert worst[0] == pytest.approx(scores()[4, "clean", "default"]["worst_gain"], abs=0.006)


@pytest.mark.parametrize("is_lfw", [True, False])
def test_mosaics_are_scored_for_each_head_size(gln, portrait, truth, is_lfw):
    Path("faces").mkdir()
    for number in range(28):
        (portrait if is_lfw else truth).save(f"faces/Ada_Byron_{number:04}.jpg", quality=95)
    finished = gln("evaluate", "--data", "faces", "--mosaics", "--fast")
    rows = [line.split() for line in finished.out.splitlines() if line[:1].isdigit()]
    assert [int(row[0]) for row in rows] == [16, 20, 24, 32, 40, 48, 64]
    assert {row[2] for row in rows[2:]} == {"100.0%"}  # a smaller mosaic is taken as one head
    assert min(float(row[4]) for row in rows) > 1


def as_jpeg(picture, quality):
    picture.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def as_picture(levels):
    return Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))


@pytest.mark.parametrize(("scale", "size"), [(8, 128), (4, 256)])
def test_each_colour_condition_is_as_the_benchmark_defines_it(gln, portrait, scale, size):
    Path("faces").mkdir()
    portrait.save("faces/a.png")
    options = "--condition", "all", "--size", size, "--scale", scale, "--fast"
    assert gln("evaluate", "--data", "faces", *options).status == 0

    truth, low_res, rng = (
        portrait.resize((size, size)),
        (size // scale,) * 2,
        np.random.default_rng(0),
    )
    levels, angle = np.asarray(truth, float), rng.uniform(0, np.pi)
    path = np.outer([np.sin(angle), np.cos(angle)], np.linspace(-1.5, 1.5, 200) * scale)
    streak, *_ = np.histogram2d(*path, [np.arange(-2 * scale, 2 * scale + 2) - 0.5] * 2)
    shaken = as_picture(ndimage.correlate(levels, streak[..., None] / 200)).resize(low_res)
    blurred, soft = (
        as_picture(ndimage.gaussian_filter(levels, sigma * scale, axes=(0, 1))).resize(low_res)
        for sigma in (0.7, 0.4)
    )
    inputs = {
        "resized": truth.resize(low_res),
        "jpeg": as_jpeg(truth.resize(low_res), 75),
        "blurred": as_jpeg(blurred, 92),
        "shaken": as_jpeg(shaken, 92),
        "enlarged": as_jpeg(truth.resize((low_res[0] // 2,) * 2), 90).resize(low_res),
        "poor": as_jpeg(as_picture(np.asarray(soft) + rng.normal(0, 6, (*low_res, 3))), 50),
    }
    assert {condition for _, condition, _ in scores()} == set(inputs)
    for condition, small in inputs.items():
        score, result = scores()[scale, condition, "bicubic"], small.resize((size, size))
        assert score["psnr"] == pytest.approx(psnr(truth, result), abs=0.02)
        similarity = tf.image.ssim(np.asarray(truth), np.asarray(result), 255).numpy()
        assert score["ssim"] == pytest.approx(similarity, abs=0.001)


@pytest.mark.parametrize(("strength", "name"), [(None, "default"), (1, "default, strength 1")])
def test_the_default_is_scored_as_upscale_runs_it(gln, truth, small, strength, name):
    Path("faces").mkdir()
    truth.save("faces/a.png")
    options = [] if strength is None else ["--strength", strength]
    assert gln("evaluate", "--data", "faces", "--size", 128, *options).status == 0
    expected = psnr(truth, keras_gln.upscale(small, aligned=True, strength=strength))
    assert scores()[4, "resized", name]["psnr"] == pytest.approx(expected, abs=0.002)


def test_each_subfolder_gets_its_own_rows_when_asked(gln, truth):
    faces = {"sharp": truth, "soft": truth.filter(ImageFilter.GaussianBlur(2))}
    for folder, face in faces.items():
        Path("faces", folder, "person").mkdir(parents=True)
        face.save(f"faces/{folder}/person/a.png")
    finished = gln("evaluate", "--data", "faces", "--size", 128, "--fast", "--by-folder")
    for folder, face in faces.items():
        expected = psnr(face, face.resize((32, 32)).resize((128, 128)))
        assert scores(folder)[4, "resized", "bicubic"]["psnr"] == pytest.approx(expected, abs=0.002)
        assert re.search(rf"{folder} +1 +bicubic +{expected:.2f}", finished.out)
    assert scores()[4, "resized", "bicubic"]["faces"] == 2


def test_the_two_step_method_is_scored_on_whole_pictures_step_by_step(gln, portrait):
    Path("faces").mkdir()
    portrait.convert("L").save("faces/a.png")
    options = "--model", "twostep-x4", "--condition", "whole"
    assert gln("evaluate", "--data", "faces", *options).status == 0
    truth = np.asarray(portrait.convert("L"))[:248, :248]
    small = as_picture(blur_and_sample(truth, 4, 1.6))
    step_one = keras_gln.load("twostep-x4")(np.asarray(small, np.float32)[None, ..., None] / 255)
    results = {
        "bicubic": small.resize((248, 248)),
        "twostep-x4, step 1": as_picture(255 * np.asarray(step_one)[0, ..., 0]),
        "twostep-x4": keras_gln.upscale(small, model="twostep-x4", aligned=True),
    }
    for method, result in results.items():
        assert scores()[4, "whole", method]["psnr"] == pytest.approx(psnr(truth, result), abs=0.02)


def test_what_cannot_be_scored_is_refused(gln, small, faces):
    Path("tiny").mkdir()
    small.save("tiny/a.png")
    assert gln("evaluate", "--data", "tiny").failed_with("too small to be ground truth")
    finished = gln("evaluate", "--data", faces, "--low-res", "tiny", "--condition", "jpeg")
    assert finished.failed_with("--low-res cannot go with --condition")
