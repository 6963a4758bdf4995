"""Draws the README's picture from the samples, with default settings.

python benchmarks/before_after.py
"""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from keras_gln.api import upscale

ROOT = Path(__file__).parents[1]
GAP, CAPTION = 8, 30
FONT = ImageFont.load_default(17)


def captioned(picture: Image.Image, caption: str) -> Image.Image:
    card = Image.new("RGB", (picture.width, picture.height + CAPTION), "white")
    card.paste(picture, (0, CAPTION))
    ImageDraw.Draw(card).text((0, 6), caption, "black", FONT)
    return card


def pair(name: str, scale: int, caption: str, height: int) -> list[Image.Image]:
    """The input, enlarged by bicubic, and the result."""
    given = Image.open(ROOT / "samples" / name)
    result = upscale(given, scale)
    assert isinstance(result, Image.Image)
    size = round(height * given.width / given.height), height
    return [captioned(given.resize(size), caption), captioned(result.resize(size), "keras-gln")]


if __name__ == "__main__":
    rows = [
        pair("astronaut.png", 4, "32 pixels, x4", 266) + pair("blurry.jpg", 1, "Blurred, x1", 266),
        *([card] for card in pair("group.jpg", 4, "A collage of 256x104 pixels, x4", 416)),
    ]
    sheet = Image.new("RGB", (1024, sum(row[0].height for row in rows)), "white")
    top = 0
    for row in rows:
        left = 0
        for card in row:
            sheet.paste(card, (left, top))
            left += card.width + GAP
        top += row[0].height
    sheet.save(ROOT / "docs" / "before-after.jpg", quality=92, subsampling=0)
