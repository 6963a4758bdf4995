"""The browser demo."""

import tempfile
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np
from PIL import Image

from keras_gln.errors import InputError
from keras_gln.media.pictures import shallow, to_picture
from keras_gln.media.pixels import to_8_bits
from keras_gln.media.writing import write_picture
from keras_gln.spec import DEFAULT_SCALE, SCALES
from keras_gln.upscaling.photo import PhotoUpscaler
from keras_gln.upscaling.result import Result

PREVIEW_SIDE = 2048
KEPT_SECONDS = 3600
INTRODUCTION = """# keras-gln
Upscales a photo and restores its small faces. Nothing leaves this machine.
A restored face is plausible, and no evidence of who was there."""


def launch(port: int | None, open_browser: bool) -> gr.Blocks:
    """Start serving, without blocking. Gradio's environment variables cannot make it public."""
    demo = _page()
    demo.launch(
        server_name="127.0.0.1",
        server_port=port,
        share=False,
        ssr_mode=False,
        inbrowser=open_browser,
        prevent_thread_lock=True,
        quiet=True,
        max_file_size="200mb",
        footer_links=[],
        theme=gr.themes.Default(font=["system-ui"], font_mono=["monospace"]),  # no web fonts
    )
    return demo


def _page() -> gr.Blocks:
    cleaning = (KEPT_SECONDS, KEPT_SECONDS)
    with gr.Blocks(title="keras-gln", analytics_enabled=False, delete_cache=cleaning) as demo:
        gr.Markdown(INTRODUCTION)
        with gr.Row():
            with gr.Column(scale=1):
                # gr.Image would decode the file itself, and lose depth and profile.
                photo = gr.File(label="Photo", height=160)
                scale = gr.Radio([(f"x{n}", n) for n in SCALES], value=DEFAULT_SCALE, label="Scale")
                strength = gr.Slider(0, 1, 0, step=0.1, label="Strength", info="faithful to sharp")
                summary = gr.Textbox(label="Result", interactive=False)
                download = gr.DownloadButton("Download", interactive=False, variant="primary")
            with gr.Column(scale=3):
                slider = gr.ImageSlider(
                    label="Bicubic | keras-gln",
                    interactive=False,
                    max_height=640,
                    buttons=["fullscreen"],
                )

        def upscale(path: str | None, scale: int, strength: float) -> tuple[Any, ...]:
            nothing = gr.DownloadButton(value=None, interactive=False)
            if path is None:
                return None, "", nothing
            try:
                upscaler = PhotoUpscaler(scale, strength=strength)
                (result,) = upscaler.results([upscaler.read(path)])
            except InputError as error:
                return None, str(error).replace(path, Path(path).name), nothing
            with tempfile.TemporaryDirectory() as folder:
                files = _files(result, Path(folder), f"{Path(path).stem}-x{scale}.png")
                before, after, whole = map(download.move_resource_to_block_cache, files)
            return (
                (before, after),
                _summary(result),
                gr.DownloadButton(value=whole, interactive=True),
            )

        gr.on(
            [photo.change, scale.change, strength.change],
            upscale,
            [photo, scale, strength],
            [slider, summary, download],
            api_name="upscale",
            trigger_mode="always_last",
        )
    return demo


def _files(result: Result, folder: Path, name: str) -> list[Path]:
    """Previews of before and after, and the whole result."""
    files = [folder / "before.png", folder / "after.png", folder / name]
    after = to_picture(shallow(result.values))
    after.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
    given = to_picture(to_8_bits(np.dstack([result.source.colour, result.source.alpha])))
    before = given.resize(after.size, Image.Resampling.BICUBIC)
    for levels, path in zip(
        (np.asarray(before), np.asarray(after), result.values), files, strict=True
    ):
        write_picture(np.atleast_3d(levels), path, result.source.info)
    return files


def _summary(result: Result) -> str:
    height, width = result.values.shape[:2]
    faces = "taken as one head" if result.is_one_head else f"faces found: {len(result.heads)}"
    return f"{width}x{height}, {faces}"
