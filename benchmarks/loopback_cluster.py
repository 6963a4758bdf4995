"""A Dask scheduler and one-thread workers, each a process that listens only on loopback."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Self

import dask.config
from distributed import Client

import keras_gln

LOOPBACK = "127.0.0.1"
START_SECONDS = 120


class LoopbackCluster:
    """Started by the commands that docs/cluster.md gives, in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.workers = folder, list[subprocess.Popen[bytes]]()
        contact = folder / "scheduler.json"
        contact.unlink(missing_ok=True)
        self.scheduler = self._start("scheduler", "--port=0", f"--scheduler-file={contact}")
        deadline = time.monotonic() + START_SECONDS
        while not (contact.exists() and contact.read_text().endswith("}")):
            if time.monotonic() > deadline or self.scheduler.poll() is not None:
                self.__exit__()
                raise ChildProcessError(f"the scheduler did not start; see {folder / 'dask.log'}")
            time.sleep(0.05)
        self.address: str = json.loads(contact.read_text())["address"]

    def scale_to(self, count: int) -> None:
        """Start workers until so many are alive, and wait for them."""
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        options = self.address, "--nthreads=1", "--no-nanny", "--memory-limit=0"
        self.workers += [self._start("worker", *options) for _ in range(count - len(self.workers))]
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count, START_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()

    def _start(self, *arguments: str) -> subprocess.Popen[bytes]:
        # Even with no dashboard, each serves a few pages, by default on every address.
        private = f"--host={LOOPBACK}", "--no-dashboard", f"--dashboard-address={LOOPBACK}:0"
        package = Path(keras_gln.__file__).parents[1]
        # Workers run without a nanny, so that they stay dead, but with the settings that it gives.
        usual = dask.config.get("distributed.nanny.pre-spawn-environ") | {"PYTHONPATH": package}
        environment = os.environ | {name: str(value) for name, value in usual.items()}
        with (self._folder / "dask.log").open("ab") as log:
            command = [sys.executable, "-m", "dask", *arguments, *private]
            return subprocess.Popen(
                command, cwd=self._folder, env=environment, stdout=log, stderr=log
            )
