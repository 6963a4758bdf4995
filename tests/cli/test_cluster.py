"""`--cluster`, on a real scheduler and two worker processes, all on loopback."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import keras
import pytest
from disk import contents, files_in, save
from distributed import Client
from loopback_cluster import LoopbackCluster
from PIL import Image

from keras_gln.batch.cluster import run_on_cluster
from keras_gln.batch.job import run_job
from keras_gln.batch.plan import make_plan
from keras_gln.batch.settings import Settings


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """Its working directory is not the tests'."""
    with LoopbackCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(running):
    running.scale_to(2)
    return running


def job_on(cluster, *inputs, **options):
    runner = partial(run_on_cluster, cluster.address)
    return run_job(make_plan(inputs, "out"), Settings(fast=True), runner=runner, **options)


def upscale(*arguments):
    """In a new process, since BLAS rounds otherwise on the several threads that this one has."""
    command = [sys.executable, "-m", "keras_gln", "upscale", "--fast", *map(str, arguments)]
    finished = subprocess.run(command, capture_output=True, text=True)
    return finished.returncode, finished.stdout, finished.stderr


def many_heads(small, count):
    for number in range(count):
        save(small.rotate(number), f"in/{number:03}.png")


def test_all_is_as_in_a_local_run(cluster, photos, photo, small):
    many_heads(small, 40)
    save(photo, "in/deep/group.jpg")
    save(photo.resize((880, 400)), "in/large.jpg")
    save(small, "in/clip.mp4")
    Path("in/damaged.png").write_text("not a picture")
    Path("boxes").write_text('{"input": "in/deep/group.jpg", "faces": [{"box": [99, 60, 20, 24]}]}')

    def runs(*where):
        shutil.rmtree("out", ignore_errors=True)
        save(small, "out/007.png")
        command = "in", "gone.png", "-o", "out", "--scale", 2, "--boxes", "boxes", *where
        options = ["--json", "out/report"], ["--json", "-"], ["--sheet", "--save-faces"]
        return [(upscale(*command, *more), contents("out")) for more in options]

    # The number of threads is the same, since a video's bytes depend on it.
    local, remote = runs("--threads", 1), runs("--cluster", cluster.address)
    (_, summary, _), _ = local[0]
    assert summary.startswith("42 upscaled")
    assert summary.endswith("3 failed\n")
    for (finished, files), (expected, expected_files) in zip(remote, local, strict=True):
        assert finished == expected
        assert not {name for name, _ in files.items() ^ expected_files.items()}
    assert "42 skipped" in photos("in", "-o", "out", "--scale", 2, "--boxes", "boxes").out


def test_a_model_is_found_from_another_working_directory(cluster, gln, small):
    given = keras.Input((32, 32, 1))
    keras.Model(given, keras.layers.UpSampling2D(4)(given)).save("mine.keras")
    save(small, "a.png")
    options = "--model", "mine.keras", "--json", "-", "--cluster", cluster.address
    (face,) = json.loads(gln("upscale", "a.png", "-o", "big.png", *options).out)["faces"]
    assert face["model"] == "mine.keras"
    assert Image.open("big.png").size == (128, 128)


def test_a_killed_worker_loses_nothing(cluster, heads, small):
    many_heads(small, 300)
    outcomes = []
    for outcome in job_on(cluster, "in"):
        if not outcomes:
            cluster.workers[0].kill()
        outcomes.append(outcome)
    assert [outcome.target for outcome in outcomes] == [f"out/{name}" for name in files_in("in")]
    heads("in", "-o", "local")
    assert contents("out") == contents("local")


def test_files_whose_workers_keep_dying_fail_alone(cluster, photos, small):
    many_heads(small, 300)
    with Client(cluster.address, set_as_default=False) as client:
        allow = partial(
            client.run_on_scheduler,
            lambda count, dask_scheduler: setattr(dask_scheduler, "allowed_failures", count),
        )
        allow(0)
        job = job_on(cluster, "in")
        next(job)
        cluster.workers[0].kill()
        errors = [outcome.error for outcome in job if outcome.error]
        allow(3)
    assert 0 < len(errors) < 150
    assert all("each worker that took it died" in error for error in errors)
    assert photos("in", "-o", "out").out.startswith(f"{len(errors)} upscaled")


def test_a_stopped_job_resumes(cluster, photos, small):
    many_heads(small, 200)
    job = job_on(cluster, "in")
    next(job)
    job.close()
    done = len([name for name in files_in("out") if not name.startswith(".")])
    assert 0 < done < 200
    finished = photos("in", "-o", "out", "--cluster", cluster.address)
    assert finished.out.startswith(f"{200 - done} upscaled x4 into out, {done} skipped")
    assert files_in("out") == files_in("in")


def test_the_scheduler_holds_only_a_few_groups_at_a_time(cluster, gln, small):
    many_heads(small, 400)  # 25 groups
    with Client(cluster.address, set_as_default=False) as client:
        count = partial(client.run_on_scheduler, lambda dask_scheduler: len(dask_scheduler.tasks))
        counts = [count() for number, _ in enumerate(job_on(cluster, "in")) if number % 16 == 0]
    assert 0 < max(counts) <= 12


def test_a_long_task_shows_its_progress(cluster, gln, photo, monkeypatch):
    monkeypatch.setattr("keras_gln.batch.cluster.PULSE_SECONDS", 0.01)
    save(photo.resize((1320, 600)), "a.jpg")
    shares = []
    (outcome,) = job_on(cluster, "a.jpg", on_progress=shares.append)
    assert outcome.error is None
    assert any(0 < share < 1 for share in shares)


def test_a_lost_scheduler_gets_one_line(gln, small, tmp_path):
    save(small, "a.png")
    with LoopbackCluster(tmp_path) as empty:
        command = [sys.executable, "-m", "keras_gln", "upscale", "a.png", "-o", "out"]
        with subprocess.Popen(
            [*command, "--cluster", empty.address], stderr=subprocess.PIPE, text=True
        ) as job:
            assert "no workers; waiting" in job.stderr.readline()
            empty.scheduler.kill()
            (line,) = job.stderr
    assert (job.returncode, "its scheduler is gone" in line) == (1, True)


def test_workers_of_another_version_are_refused(cluster, heads, small, monkeypatch):
    save(small, "a.png")
    monkeypatch.setattr("keras_gln.batch.cluster.__version__", "99")
    finished = heads("a.png", "-o", "out", "--cluster", cluster.address)
    assert finished.failed_with("a worker has keras-gln", "not 99")
    assert os.listdir() == ["a.png"]


def test_workers_that_do_not_share_the_files_are_refused(cluster, heads, small, monkeypatch):
    save(small, "a.png")
    monkeypatch.setattr("keras_gln.media.atomic.Writer.active", lambda *_: nullcontext())
    finished = heads("a.png", "-o", "out", "--cluster", cluster.address)
    assert finished.failed_with("a worker cannot see the job's files in", "out")


def test_an_address_that_is_none_gets_one_line(heads, small):
    save(small, "a.png")
    finished = heads("a.png", "-o", "out", "--cluster", "nonsense://127.0.0.1")
    assert finished.failed_with("no Dask scheduler")
    assert os.listdir() == ["a.png"]
