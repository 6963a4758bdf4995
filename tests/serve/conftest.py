import shutil
from functools import cache

import numpy as np
import pytest
from calls import MODEL, OLD_EXPORT
from PIL import Image
from skimage import data

import keras_gln
from keras_gln.pipeline.enhance import enlarge_together
from keras_gln.runtime.tensorflow import TensorFlowEngine
from keras_gln.serve.export import export
from keras_gln.serve.server import Server


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """A model root with version 1 of the fast presets. Tests leave it as it is."""
    root = tmp_path_factory.mktemp("exported")
    for model in ("face-x4", "face-x8"):
        export(model, root)
    return root


@pytest.fixture(scope="session")
def general(tmp_path_factory):
    """The folder of the general preset's export."""
    return export("photo-x4", tmp_path_factory.mktemp("general")).parent


@pytest.fixture(scope="session")
def server(exported):
    """It has only face models."""
    with Server(exported, port=0) as running:
        yield running


@pytest.fixture(scope="session")
def no_exports(tmp_path_factory):
    return tmp_path_factory.mktemp("empty")


@pytest.fixture(scope="session")
def presets(no_exports):
    """A server with no exports."""
    with Server(no_exports, port=0) as running:
        yield running


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A root with one tiny model, to change at will, which servers notice quickly."""
    monkeypatch.setattr("keras_gln.serve.server.POLL_SECONDS", 0.05)
    return shutil.copytree(OLD_EXPORT, tmp_path / "models" / MODEL).parent


@pytest.fixture(scope="session")
def local():
    """A model's float32 result for RGB levels, padded and tiled in NumPy."""
    engine = cache(lambda model: TensorFlowEngine(keras_gln.load(model)))

    def enlarged(picture, model=MODEL, engine=engine):
        job = np.asarray(picture, np.float32) / 255, engine(model)
        (result,) = enlarge_together([job], keep_tone=False)
        return np.broadcast_to(np.rint(255 * result.clip(0, 1)), (*result.shape[:2], 3))

    return enlarged


@pytest.fixture(scope="session")
def head():
    """A head of any size and its ground truth, which past 160 pixels takes in its surroundings."""
    wide = np.pad(data.astronaut(), ((512, 512), (512, 512), (0, 0)), "reflect")

    def head_and_truth(width, height, scale=4):
        half = np.array([width, height]) * max(scale, 160 / max(width, height)) / 2
        centre = 512 + np.array([225, 130])
        box = (*(centre - half), *(centre + half))
        truth = Image.fromarray(wide).resize((scale * width, scale * height), box=box)
        return truth.resize((width, height)), truth

    return head_and_truth
