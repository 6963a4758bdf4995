import signal

import pytest
from runs import tiny_model

from keras_gln.train.budget import Position


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    path = tmp_path_factory.mktemp("tiny") / "tiny.keras"
    tiny_model().save(path)
    return path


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
