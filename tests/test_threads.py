import os
import subprocess
import sys
import threading

import numpy as np
import pytest

from keras_gln import InputError, PhotoUpscaler, Upscaler
from keras_gln.threads import cpu_quota, one_ahead, thread_count, thread_limit


def v1(quota):
    return {"cpu.cfs_quota_us": quota, "cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("membership", "groups", "cores"),
    [
        ("0::/", {".": {"cpu.max": "150000 100000"}}, 1.5),
        ("0::/", {".": {"cpu.max": "max 100000"}}, np.inf),
        ("0::/a/b", {"a": {"cpu.max": "200000 100000"}, "a/b": {"cpu.max": "max 100000"}}, 2),
        ("0::/a", {"a": {"cpu.max": "50000 100000"}, "other": {"cpu.max": "1 100000"}}, 0.5),
        ("5:memory:/x\n4:cpu,cpuacct:/docker/1f", {"cpu,cpuacct": v1("300000")}, 3),
        ("4:cpu:/job", {"cpu": v1("-1"), "cpu/job": v1("100000")}, 1),
        ("4:cpu:/", {"cpu": v1("-1")}, np.inf),
        (None, {}, np.inf),
    ],
)
def test_the_tightest_quota_above_the_process_counts(tmp_path, membership, groups, cores):
    files = {"proc/self/cgroup": membership} if membership else {}
    for group, settings in groups.items():
        files |= {f"sys/fs/cgroup/{group}/{name}": text for name, text in settings.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert cpu_quota(tmp_path) == cores


def test_an_argument_outranks_the_environment_and_that_the_quota(monkeypatch):
    monkeypatch.delenv("KERAS_GLN_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr("keras_gln.threads.cpu_quota", lambda: 2.5)
    assert thread_count() == 3
    monkeypatch.setenv("KERAS_GLN_THREADS", "5")
    with thread_limit(7):
        assert thread_count() == 7
    assert thread_count() == 5


@pytest.mark.parametrize("count", [0, -1, 1.5, "two"])
def test_a_bad_count_is_refused_by_name(monkeypatch, count):
    with pytest.raises(InputError, match="threads must be a whole number"):
        Upscaler(threads=count)
    monkeypatch.setenv("KERAS_GLN_THREADS", str(count))
    with pytest.raises(InputError, match="KERAS_GLN_THREADS must be a whole number"):
        thread_count()


@pytest.mark.parametrize("pictures", [1, 4])
def test_one_thread_starts_no_other_and_gives_the_same_pixels(photo, monkeypatch, pictures):
    photos = [np.asarray(photo)] * pictures
    on_three = list(PhotoUpscaler(fast=True, strength=0.5, threads=3).map(photos))
    monkeypatch.setattr(threading.Thread, "start", lambda _: pytest.fail("a thread was started"))
    on_one = list(PhotoUpscaler(fast=True, strength=0.5, threads=1).map(photos))
    np.testing.assert_array_equal(on_one, on_three)


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_daemon_with_no_standard_streams_gets_its_result(small, tmp_path, when):
    small.save(tmp_path / "small.png")
    steps = ["from keras_gln import upscale", "os.closerange(0, 3)"]
    program = "; ".join(["import os", *(steps if when == "after" else reversed(steps))])
    program += "; upscale('small.png', fast=True).save('large.png')"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    Upscaler(fast=True)(tmp_path / "small.png").save(tmp_path / "expected.png")
    assert (tmp_path / "large.png").read_bytes() == (tmp_path / "expected.png").read_bytes()


@pytest.mark.parametrize("threads", [1, 3])
def test_one_ahead_keeps_order_limit_and_errors(threads):
    def items():
        yield from ((number, thread_count()) for number in range(3))
        raise KeyError

    with thread_limit(threads):
        ahead = one_ahead(items())
        assert [next(ahead) for _ in range(3)] == [(number, threads) for number in range(3)]
        with pytest.raises(KeyError):
            next(ahead)


def test_one_ahead_makes_one_more_and_leaves_no_thread():
    numbers, before = iter(range(9)), threading.active_count()
    with thread_limit(2):
        ahead = one_ahead(numbers)
        next(ahead)
        ahead.close()
    assert (next(numbers), threading.active_count()) == (2, before)
