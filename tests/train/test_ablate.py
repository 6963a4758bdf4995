import json
import shutil
from pathlib import Path

from runs import record

import keras_gln
from keras_gln.models.specs import leaves

# Fully connected layers and local convolutions, in the first paper's Tables 1, 2 and 6.
LAYERS = {"gn-only": (4, 0), "ln-only": (0, 8), "gln4": (4, 4), "gln6": (4, 6), "paper": (4, 8)}


def test_all_five_networks_are_trained_alike_and_scored(gln, faces):
    for split, person in (("train", 0), ("val", 1), ("test", 2)):
        shutil.copytree(faces / f"person{person}", f"faces/{split}")
    assert gln("ablate", "--data", "faces", "--samples", 8, "--limit", 1, "-o", "out").status == 0
    for name, counts in LAYERS.items():
        layers = leaves(keras_gln.load(f"out/{name}/model.keras"))
        dense, local = (
            [each for each in layers if each.name.startswith(k)] for k in ("fc", "conv")
        )
        assert (len(dense), len(local)) == counts
        assert [*dense, *local][-1].bias.numpy().any()  # it starts at zero
        assert record(Path("out", name))["steps"] == 1
    scored = [row["method"] for row in json.loads(Path("out/scores.json").read_text())]
    assert all(any(name in method for method in scored) for name in LAYERS)


def test_it_needs_faces_that_are_not_trained_on(gln, faces):
    assert gln("ablate", "--data", faces).failed_with("needs a test/ folder")
