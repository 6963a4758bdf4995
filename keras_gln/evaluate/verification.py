"""Whether a recogniser can still tell people apart once both faces of a pair are upscaled."""

import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from keras_gln.evaluate.conditions import WHOLE
from keras_gln.evaluate.protocols import AllPairs, ListedPairs, Roc
from keras_gln.evaluate.recogniser import Recogniser
from keras_gln.evaluate.trials import Trial
from keras_gln.extras import import_extra

FALSE_ACCEPTS = (0.01, 0.001)


@dataclass(frozen=True)
class Verdict:
    protocol: str
    method: str
    accuracy: float
    roc: Roc

    @property
    def true_accepts(self) -> dict[float, float]:
        return {rate: self.roc.true_accepts_at(rate) for rate in FALSE_ACCEPTS}

    def row(self) -> dict[str, str]:
        accepts = {
            f"true accepts at {rate:.1%}": share for rate, share in self.true_accepts.items()
        }
        shares = {"accuracy": self.accuracy} | accepts
        names = {"pairs": self.protocol, "method": self.method}
        return names | {heading: f"{share:.1%}" for heading, share in shares.items()}


class Verification:
    def __init__(self, recogniser: Recogniser, protocols: Sequence[AllPairs | ListedPairs]) -> None:
        import_extra("matplotlib", "recognition")  # now, and not after all the work
        self._recogniser, self._protocols = recogniser, protocols
        self._embeddings: dict[str, dict[Path, np.ndarray]] = defaultdict(dict)

    def add(self, trial: Trial) -> None:
        if trial.condition == WHOLE:
            return
        rows = {"loose: truth" if trial.condition == "loose" else "truth": trial.truths}
        for method, results in trial.results.items():
            if method != "nearest":
                rows[f"x{trial.scale}, {trial.condition}: {method}"] = results
        for label, faces in rows.items():
            known = self._embeddings[label]
            if trial.paths[0] not in known:  # conditions and scales share their truth
                known.update(zip(trial.paths, self._recogniser.embed(faces), strict=True))

    def verdicts(self) -> list[Verdict]:
        return [
            Verdict(protocol.name, label, *protocol.judge(embeddings))
            for protocol in self._protocols
            for label, embeddings in self._embeddings.items()
        ]


def plot_roc(verdicts: Sequence[Verdict]) -> bytes:
    """A PNG file, with one panel for each protocol."""
    from matplotlib.figure import Figure

    protocols = list(dict.fromkeys(verdict.protocol for verdict in verdicts))
    figure = Figure((6 * len(protocols), 5), layout="constrained")
    (row,) = figure.subplots(1, len(protocols), squeeze=False)
    for protocol, axes in zip(protocols, row, strict=True):
        shown = [verdict for verdict in verdicts if verdict.protocol == protocol]
        lines = [axes.plot(each.roc.false_accepts, each.roc.true_accepts)[0] for each in shown]
        axes.set(xscale="log", xlim=(1e-4, 1), xlabel="false accepts", ylabel="true accepts")
        axes.set_title(protocol, parse_math=False)
        axes.grid(alpha=0.3)
        legend = axes.legend(
            lines, [each.method for each in shown], fontsize="small", loc="lower right"
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
