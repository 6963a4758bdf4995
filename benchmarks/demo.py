"""Times the demo in Chromium, from choosing an 800x600 photo until its result is on the page.

python benchmarks/demo.py
"""

import shutil
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import workloads
from jobs import NETWORKS, networks_of, seconds_of
from playwright.sync_api import Page, sync_playwright

from keras_gln.api import upscale
from keras_gln.cli.terminal import print_table
from keras_gln.demo.server import serving

ROUNDS = 5
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

# The page times itself, so that the driver's own delays do not count.
SECONDS_TO_PICTURE = """() => {
  window.seconds = new Promise((resolve) => {
    addEventListener("change", (choosing) => {
      const ended = () => resolve((performance.now() - choosing.timeStamp) / 1000);
      new MutationObserver(ended).observe(document.querySelector(".side.after .picture"), {
        childList: true,
      });
    }, {capture: true, once: true});
  });
}"""


def one_round(page: Page, address: str, photo: Path) -> dict[str, float]:
    def download() -> None:
        with page.expect_download():
            page.locator("#download").dispatch_event("click")

    page.goto(address)
    page.evaluate(SECONDS_TO_PICTURE)
    page.locator("#picker").set_input_files(photo)
    return {"result on the page": page.evaluate("seconds"), "download": seconds_of(download)}


def main(photo: Path) -> None:
    workloads.scene(800, 600).save(photo, quality=95)
    in_python = partial(upscale, photo)
    others: dict[str, Callable[[], object]] = {
        "keras_gln.upscale": in_python,
        NETWORKS: networks_of(in_python),
    }
    with serving(port=0) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page()
        rounds = [
            {name: seconds_of(job) for name, job in others.items()}
            | one_round(page, address, photo)
            for _ in range(ROUNDS)
        ]
    seconds = {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}
    print_table(
        {
            "job": name,
            "seconds": f"{took:.2f}",
            "times the networks": f"{took / seconds[NETWORKS]:.2f}",
        }
        for name, took in seconds.items()
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch, "photo.jpg"))
