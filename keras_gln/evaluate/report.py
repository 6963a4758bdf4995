"""Writes an evaluation's files."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from keras_gln.evaluate.gallery import Gallery
from keras_gln.evaluate.page import page
from keras_gln.evaluate.scores import Score
from keras_gln.evaluate.sheet import write_sheet
from keras_gln.evaluate.trials import Benchmark
from keras_gln.evaluate.verification import Verdict, plot_roc
from keras_gln.media.atomic import atomic_path


def write_report(
    out: Path,
    benchmark: Benchmark,
    scores: Sequence[Score],
    verdicts: Sequence[Verdict],
    gallery: Gallery,
) -> list[str]:
    """Returns the files' names."""
    roc = plot_roc(verdicts) if verdicts else None
    files = {
        "report.html": page(benchmark, scores, verdicts, roc, gallery),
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
        with atomic_path(out / name) as partial:
            partial.write_bytes(contents)
    rows = {"x{}, {}: {}".format(*key): faces for key, faces in gallery.samples.items()}
    write_sheet(rows, out / "sheet.png")
    return [*files, "sheet.png"]


def _flat(score: Score) -> dict[str, object]:
    fields = asdict(score)
    means = fields.pop("means")
    return fields | means


def _json(rows: object) -> bytes:
    return (json.dumps(rows, indent=2) + "\n").encode()
