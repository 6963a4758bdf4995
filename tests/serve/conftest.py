import shutil

import pytest
from calls import MODEL

from keras_gln.serve.export import export
from keras_gln.serve.server import Server


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """A model root with version 1 of the default models. Tests leave it as it is."""
    root = tmp_path_factory.mktemp("exported")
    for model in ("face-x4", "face-x8"):
        export(model, root)
    return root


@pytest.fixture(scope="session")
def server(exported):
    with Server(exported, port=0) as running:
        yield running


@pytest.fixture
def root(exported, tmp_path, monkeypatch):
    """A root with one model, to change at will, which servers notice quickly."""
    monkeypatch.setattr("keras_gln.serve.server.POLL_SECONDS", 0.05)
    return shutil.copytree(exported / MODEL, tmp_path / "models" / MODEL).parent
