import os
import signal

import pytest
from runs import register_tiny, tiny_model

from keras_gln.models import registry
from keras_gln.train.budget import Position

# What XLA can compile does not depend on how long LLVM then polishes it.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    path = tmp_path_factory.mktemp("tiny") / "tiny.keras"
    tiny_model().save(path)
    return path


@pytest.fixture
def tiny_architectures(monkeypatch):
    monkeypatch.setattr(registry, "_REGISTRY", registry.architectures())  # a copy, to be undone
    register_tiny()


@pytest.fixture
def stop_at(monkeypatch):
    """Has runs in this process sent Ctrl-C as the given steps end."""
    count_step = Position.count_step

    def arrange(*steps):
        def count_and_signal(position):
            count_step(position)
            if position.steps in steps:
                signal.raise_signal(signal.SIGINT)

        monkeypatch.setattr(Position, "count_step", count_and_signal)

    return arrange
