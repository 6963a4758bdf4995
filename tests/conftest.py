"""Test faces are cut from the sample pictures of two libraries, so no data set is needed."""

import os
from dataclasses import dataclass
from functools import cache, partial
from importlib.resources import files

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image
from skimage import data

import keras_gln
from keras_gln.cli import main

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """The slowest folders go first, so that parallel processes finish together."""
    items.sort(key=lambda item: item.path.parent.name not in ("serve", "train"))


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Converted models stay out of the user's cache, but downloaded weights are kept there."""
    cache_home = os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))
    os.environ.setdefault("HF_HOME", os.path.join(cache_home, "huggingface"))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def portrait():
    """A 250x250 colour picture of Eileen Collins, framed like LFW's."""
    return Image.fromarray(data.astronaut()).resize((250, 250), box=(95, 0, 355, 260))


@pytest.fixture(scope="session")
def people(portrait):
    """Her, scikit-image's cameraman, who is grey and in profile, and Grace Hopper, framed alike."""
    cameraman = Image.fromarray(data.camera()).convert("RGB").crop((128, 62, 324, 258))
    with Image.open(files("matplotlib") / "mpl-data/sample_data/grace_hopper.jpg") as picture:
        hopper = picture.crop((4, 0, 512, 508))
    return portrait, cameraman.resize((250, 250)), hopper.resize((250, 250))


@pytest.fixture(scope="session")
def truth(portrait):
    return portrait.crop((45, 45, 205, 205)).resize((128, 128))


@pytest.fixture(scope="session")
def small(truth):
    return truth.resize((32, 32))


@pytest.fixture(scope="session")
def scene(people):
    """A sharp picture of them, with heads of 68, 128 and 200 pixels, and each centre and side."""
    picture, heads = Image.fromarray(data.coffee()).resize((880, 400)), []
    places = (24, 200, 108), (200, 40, 200), (530, 60, 312)
    for person, (left, top, side) in zip(people, places, strict=True):
        picture.paste(person.resize((side, side)), (left, top))
        heads.append((left + side / 2, top + side / 2, 0.64 * side))
    return picture, heads


@pytest.fixture(scope="session")
def photo(scene):
    """That scene at a quarter of the size."""
    return scene[0].resize((220, 100))


@pytest.fixture(scope="session")
def faces(tmp_path_factory, people):
    """Six folders of two pictures, in which each of the three people has two."""
    folder = tmp_path_factory.mktemp("faces")
    rng = np.random.default_rng(0)
    for person in range(6):
        (folder / f"person{person}").mkdir()
        for number in range(2):
            picture = people[person % 3].rotate(rng.uniform(-9, 9), Image.Resampling.BICUBIC)
            picture.convert("L" if number else "RGB").save(
                folder / f"person{person}/{person}_{number}.jpg"
            )
    return folder


@pytest.fixture(scope="session")
def float32_upscaler():
    """Makes an `Upscaler` that runs presets in TensorFlow, as a server does, and not in int8."""
    from keras_gln.runtime.tensorflow import TensorFlowEngine

    engine = cache(lambda model: TensorFlowEngine(keras_gln.load(model)))
    return partial(keras_gln.Upscaler, open_engine=engine)


@dataclass
class Finished:
    status: int
    out: str
    errors: list[str]

    def failed_with(self, *words):
        """It exited non-zero, with a single line that holds all the words."""
        return (
            self.status != 0
            and len(self.errors) == 1
            and all(str(word) in self.errors[0] for word in words)
        )


@pytest.fixture
def gln(capsys, tmp_path, monkeypatch):
    """Runs the command in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return Finished(status, out, err.splitlines())

    return run
