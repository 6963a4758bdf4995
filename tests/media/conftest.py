from functools import partial

import pytest

import keras_gln

MODEL = "photo-x4"  # the quickest, and these tests are about files


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def picture(photo):
    return photo.crop((40, 0, 120, 64))


@pytest.fixture
def upscale():
    return partial(keras_gln.upscale, model=MODEL)


@pytest.fixture
def convert(gln):
    """Runs `gln upscale SOURCE -o TARGET`."""
    return lambda source, target, *options: gln(
        "upscale", source, "-o", target, "--model", MODEL, *options
    )
