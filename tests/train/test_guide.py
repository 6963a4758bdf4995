"""Runs the Python in the training guide, as it is written there."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from runs import flat

import keras_gln

GUIDE = Path(__file__).parents[2] / "docs/training.md"


@pytest.mark.filterwarnings("ignore:`shuffle=True`")
def test_the_guide_runs_and_its_model_goes_into_every_command(gln, faces, small):
    for copy in range(4):  # enough steps for a trained model to gain more than it wanders
        shutil.copytree(faces, f"my_faces/{copy}")
    fine_tune, freeze, sharpen = re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    seen = keras_gln.face_dataset(faces, split="test")
    preset, names = keras_gln.load("face-x4"), {}
    preset.compile(loss="mse")

    exec(fine_tune, names)
    assert names["model"].evaluate(seen, verbose=0) < preset.evaluate(seen, verbose=0)
    small.save("a.png")
    assert gln("upscale", "a.png", "-o", "out", "--model", "mine.keras").status == 0
    assert gln("evaluate", "--data", faces, "--model", "mine.keras", "--limit", 2).status == 0
    assert gln("export", "mine.keras").out == "savedmodels/mine/1\n"

    exec(freeze, names)
    for before, after in zip(preset.layers, names["model"].layers, strict=True):
        if before.weights:
            is_same = np.array_equal(flat(before.get_weights()), flat(after.get_weights()))
            assert is_same == before.name.startswith("global")

    exec(sharpen, names)
    assert keras_gln.upscale(small, model="sharp.keras").size == (128, 128)
