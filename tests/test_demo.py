import os
import shutil
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import keras_gln
from keras_gln.demo.page import launch

CHROMIUM = shutil.which("chromium")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture
def demo(monkeypatch, tmp_path):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "cache"))
    running = launch(port=None, open_browser=False)
    yield running
    running.close()


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")
def test_a_photo_is_upscaled_compared_and_downloaded_in_a_browser(demo, photo, tmp_path):
    assert (demo.server_name, demo.share, demo.analytics_enabled) == ("127.0.0.1", False, False)
    photo.save(tmp_path / "group.png")
    (tmp_path / "notes.png").write_text("not a picture")
    elsewhere = []

    def stay_local(route):
        if urlsplit(route.request.url).hostname == "127.0.0.1":
            route.continue_()
        else:
            elsewhere.append(route.request.url)
            route.abort()

    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE).new_page()
        page.route("**/*", stay_local)
        page.goto(demo.local_url)
        summary = page.get_by_label("Result")
        page.locator("input[type=file]").first.set_input_files(tmp_path / "group.png")
        expect(summary).to_have_value("880x400, faces found: 3")
        page.get_by_label("number input for Strength").fill("0.5")
        page.get_by_label("x8").check()
        expect(summary).to_have_value("1760x800, faces found: 3")
        expect(page.locator("img[src$='after.png']")).to_be_visible()
        with page.expect_download() as download:
            page.get_by_text("Download", exact=True).click()
        assert download.value.suggested_filename == "group-x8.png"
        expected = keras_gln.upscale(photo, 8, strength=0.5)
        np.testing.assert_array_equal(Image.open(download.value.path()), expected)
        page.screenshot(path=os.environ.get("KERAS_GLN_SCREENSHOT", tmp_path / "demo.png"))

        page.reload()
        page.locator("input[type=file]").first.set_input_files(tmp_path / "notes.png")
        expect(summary).to_have_value("notes.png: damaged, or not in a format that Pillow reads")
    assert elsewhere == []
