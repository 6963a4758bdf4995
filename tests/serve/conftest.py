import os
import shutil
from functools import cache

import grpc
import numpy as np
import pytest
from calls import MODEL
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
def server(exported):
    with Server(exported, port=0) as running:
        yield running


@pytest.fixture(scope="session")
def channel(request):
    """To that server, or to the HOST:PORT in KERAS_GLN_SERVER."""
    address = os.environ.get("KERAS_GLN_SERVER") or request.getfixturevalue("server").address
    with grpc.insecure_channel(address, [("grpc.max_receive_message_length", -1)]) as channel:
        yield channel


@pytest.fixture
def root(exported, tmp_path, monkeypatch):
    """A root with one model, to change at will, which servers notice quickly."""
    monkeypatch.setattr("keras_gln.serve.server.POLL_SECONDS", 0.05)
    return shutil.copytree(exported / MODEL, tmp_path / "models" / MODEL).parent


@pytest.fixture(scope="session")
def local():
    """A model's float32 result for RGB levels, padded and tiled in NumPy."""
    engine = cache(lambda model: TensorFlowEngine(keras_gln.load(model)))

    def enlarged(picture, model=MODEL):
        (result,) = enlarge_together([(np.asarray(picture, np.float32) / 255, engine(model))])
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
