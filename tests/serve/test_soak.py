"""A few minutes of mixed traffic. Run it with `pytest -m soak -s`."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle

import grpc
import numpy as np
import psutil
import pytest
from calls import MODEL, bad_requests, code_of, file_of, predict, request, states, wait_until

ROUNDS, CALLS_A_ROUND = 20, 250


@pytest.mark.soak
def test_no_good_request_fails_and_memory_stays_flat(root, small):
    rng, bad = np.random.default_rng(0), cycle(bad_requests().values())

    def head():
        """Sizes keep changing, since kernels cache something for each shape that they meet."""
        side = np.exp(rng.uniform(np.log(12), np.log(128 if rng.random() < 0.1 else 48)))
        return small.resize(np.rint(side * rng.uniform(0.7, 1, 2)).astype(int).tolist())

    def good():
        signature = rng.choice(["serving_default", "raw", "encoded"])
        if signature == "encoded":
            return request(signature, image_bytes=[file_of(head()), file_of(head(), "JPEG")])
        return request(signature, images=np.asarray(head())[None])

    expected = ["OK" if n % 5 else "INVALID_ARGUMENT" for n in range(CALLS_A_ROUND)]
    versions, megabytes = root / MODEL, []

    command = [sys.executable, "-m", "keras_gln", "serve", "--models", root, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            channel = grpc.insecure_channel(process.stdout.readline().split()[-1])
            with ThreadPoolExecutor(8) as pool:
                for number in range(ROUNDS):
                    if number == 4:
                        shutil.copytree(versions / "1", versions / "draft").rename(versions / "2")
                    if number == 12:
                        shutil.copytree(
                            versions / "1", versions / "3", ignore=shutil.ignore_patterns("*.pb")
                        )
                    messages = [good() if n % 5 else next(bad) for n in range(CALLS_A_ROUND)]
                    assert list(pool.map(partial(code_of, predict, channel), messages)) == expected
                    megabytes.append(round(psutil.Process(process.pid).memory_info().rss / 1e6))
            wait_until(lambda: len(states(channel)) == 3)
            assert states(channel) == [(3, "END", True), (2, "AVAILABLE", False), (1, "END", False)]
        finally:
            process.kill()
    print("server memory after each round, MB:", megabytes)
    assert max(megabytes[10:]) < 1.03 * max(megabytes[:10])
