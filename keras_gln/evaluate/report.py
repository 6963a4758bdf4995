"""Writes an evaluation's files."""

import base64
import io
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image

from keras_gln.evaluate.gallery import Gallery
from keras_gln.evaluate.scores import Score
from keras_gln.evaluate.sheet import write_sheet
from keras_gln.evaluate.verification import Verdict, plot_roc
from keras_gln.media.files import whole_file


def write_report(
    out: Path, scores: Sequence[Score], verdicts: Sequence[Verdict], gallery: Gallery
) -> list[str]:
    """Returns the files' names."""
    roc = plot_roc(verdicts) if verdicts else None
    files = {
        "report.html": _page(scores, verdicts, roc, gallery),
        "scores.json": _json([_flat(score) for score in scores]),
    }
    if roc:
        files["roc.png"] = roc
        files["verification.json"] = _json(
            [
                {
                    name: getattr(verdict, name)
                    for name in ("protocol", "method", "accuracy", "true_accepts")
                }
                for verdict in verdicts
            ]
        )
    for name, contents in files.items():
        with whole_file(out / name) as partial:
            partial.write_bytes(contents)
    write_sheet(gallery.samples, out / "sheet.png")
    return [*files, "sheet.png"]


def _page(
    scores: Sequence[Score], verdicts: Sequence[Verdict], roc: bytes | None, gallery: Gallery
) -> bytes:
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    templates.filters |= {"address": _address, "strip": _strip}
    page = templates.get_template("report.html").render(
        faces=scores[0].faces,
        scores=[score.row() for score in scores],
        verdicts=[verdict.row() for verdict in verdicts],
        roc=roc,
        examples=gallery.examples(),
    )
    return page.encode(errors="replace")  # a file's name need not be text


def _flat(score: Score) -> dict[str, object]:
    fields = asdict(score)
    means = fields.pop("means")
    return fields | means


def _json(rows: object) -> bytes:
    return (json.dumps(rows, indent=2) + "\n").encode()


def _strip(pictures: Sequence[np.ndarray]) -> bytes:
    file = io.BytesIO()
    Image.fromarray(np.hstack(pictures)).save(file, "PNG")
    return file.getvalue()


def _address(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
