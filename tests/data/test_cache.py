import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from keras_gln.data.cache import DiskCache

PATHS = [Path(f"{number}\udcff.png") for number in range(40)]  # a name need not be text


def picture(path):
    return np.full((256, 256, 3), PATHS.index(path), np.uint8)


@pytest.fixture
def reads():
    return []


@pytest.fixture
def cache(reads):
    return DiskCache(lambda path: reads.append(path) or picture(path))


def test_threads_get_what_was_read_and_a_second_pass_reads_nothing(cache, reads):
    with ThreadPoolExecutor(4) as pool:
        for _ in range(2):
            reads.clear()
            for path, found in zip(PATHS * 2, pool.map(cache.__getitem__, PATHS * 2), strict=True):
                assert (found == picture(path)).all()
    assert not reads


def test_a_disk_that_is_filling_up_costs_only_time(cache, reads, monkeypatch):
    kept, later = PATHS[:2]
    cache[kept]
    usage = shutil.disk_usage(".")._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert [cache[path][0, 0, 0] for path in (kept, later, later)] == [0, 1, 1]
    assert reads == [kept, later, later]
