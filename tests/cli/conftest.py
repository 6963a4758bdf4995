from functools import partial

import pytest
from PIL import ImageOps


@pytest.fixture
def heads(gln):
    """`gln upscale` at its quickest."""
    return partial(gln, "upscale", "--aligned", "--fast")


@pytest.fixture
def photos(gln):
    return partial(gln, "upscale", "--fast")


@pytest.fixture(scope="session")
def other(small):
    return ImageOps.mirror(small)
