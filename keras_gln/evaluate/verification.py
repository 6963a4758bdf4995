"""Whether a recogniser can still tell people apart once both faces of a pair are upscaled."""

import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from keras_gln.data.folders import name_without_number
from keras_gln.errors import InputError
from keras_gln.evaluate.benchmark import BenchmarkBatch
from keras_gln.evaluate.conditions import WHOLE
from keras_gln.evaluate.recogniser import Recogniser
from keras_gln.extras import import_extra
from keras_gln.media.files import naming

# Distances are only counted, so that memory does not grow with the square of the faces.
BINS, FARTHEST = 20_000, 2.0
ROWS_AT_ONCE = 256

Embeddings = Mapping[Path, np.ndarray]

FALSE_ACCEPTS = (0.01, 0.001)


@dataclass(frozen=True)
class Roc:
    """The shares of pairs that each threshold accepts, from the strictest up."""

    true_accepts: np.ndarray
    false_accepts: np.ndarray

    @classmethod
    def of(cls, counts: np.ndarray) -> "Roc":
        """`counts` has two histograms of distance: for one person, and for two people."""
        if not counts.any(axis=1).all():
            raise InputError("verification needs pairs of the same person, and of different people")
        return cls(*(counts.cumsum(axis=1) / counts.sum(axis=1, keepdims=True)))

    @property
    def accuracies(self) -> np.ndarray:
        """Balanced: both kinds of pair count alike, however many there are of each."""
        return (self.true_accepts + 1 - self.false_accepts) / 2

    def true_accepts_at(self, false_accepts: float) -> float:
        return float(self.true_accepts[self.false_accepts <= false_accepts].max(initial=0))


class AllPairs:
    """People are told apart by their folders, or in a flat folder by names like `Ada_0001.jpg`."""

    name = "all pairs"

    def __init__(self, paths: Sequence[Path]) -> None:
        is_flat = len({path.parent for path in paths}) == 1
        self._person = {
            path: name_without_number(path) if is_flat else str(path.parent) for path in paths
        }
        if not 1 < len(set(self._person.values())) < len(paths):
            raise InputError("verification needs several people, and two pictures of one of them")

    def judge(self, embeddings: Embeddings) -> tuple[float, Roc]:
        """The accuracy at the best threshold, and the curve."""
        vectors = np.stack(list(embeddings.values()))
        _, people = np.unique([self._person[path] for path in embeddings], return_inverse=True)
        counts = np.zeros((2, BINS), int)
        for start in range(0, len(vectors), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            distances = cdist(vectors[rows], vectors[start:])
            once = np.triu(np.ones(distances.shape, bool), 1)
            counts += _count(distances[once], (people[rows, None] == people[start:])[once])
        roc = Roc.of(counts)
        return float(roc.accuracies.max()), roc


class ListedPairs:
    """LFW's `pairs.txt`. Only folds that lie wholly among the given pictures are used."""

    def __init__(self, listing: Path, paths: Sequence[Path]) -> None:
        by_stem = {path.stem: path for path in paths}
        with naming(listing):
            folds = _read_folds(listing)
            self._folds = [
                [(by_stem[first], by_stem[second], same) for first, second, same in fold]
                for fold in folds
                if all(first in by_stem and second in by_stem for first, second, _ in fold)
            ]
            if not self._folds:
                raise InputError("none of its folds lies wholly among the evaluated pictures")
        self.name = f"{listing.name}, {len(self._folds)} of {len(folds)} folds"

    def judge(self, embeddings: Embeddings) -> tuple[float, Roc]:
        """Each fold is judged at the threshold that is best on the others, or alone at its own."""
        folds = [self._counts(fold, embeddings) for fold in self._folds]
        total = np.sum(folds, axis=0)
        accuracies = [
            Roc.of(fold).accuracies[Roc.of(total - fold if folds[1:] else fold).accuracies.argmax()]
            for fold in folds
        ]
        return float(np.mean(accuracies)), Roc.of(total)

    @staticmethod
    def _counts(fold: list[tuple[Path, Path, bool]], embeddings: Embeddings) -> np.ndarray:
        pairs = [pair for pair in fold if pair[0] in embeddings and pair[1] in embeddings]
        distances = [np.linalg.norm(embeddings[one] - embeddings[other]) for one, other, _ in pairs]
        return _count(np.array(distances), np.array([same for *_, same in pairs], bool))


def _read_folds(listing: Path) -> list[list[tuple[str, str, bool]]]:
    """Each pair as two file stems, and whether they are of one person."""

    def pair(fields: list[str]) -> tuple[str, str, bool]:
        same = len(fields) == 3
        first, one, second, other = [*fields[:2], *fields[::2]] if same else fields
        return f"{first}_{int(one):04}", f"{second}_{int(other):04}", same

    try:
        lines = listing.read_text(encoding="utf-8-sig").splitlines()
        header, *rows = (line.split() for line in lines if line.strip())
        pairs, size = list(map(pair, rows)), 2 * int(header[-1])
        return [pairs[start : start + size] for start in range(0, len(pairs), size)]
    except ValueError as error:
        raise InputError("not in the format of LFW's pairs.txt") from error


def _count(distances: np.ndarray, same: np.ndarray) -> np.ndarray:
    bins = (distances * (BINS / FARTHEST)).astype(int).clip(max=BINS - 1)
    return np.stack([np.bincount(bins[kind], minlength=BINS) for kind in (same, ~same)])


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

    def add(self, batch: BenchmarkBatch) -> None:
        if batch.condition == WHOLE:
            return
        rows = {"loose: truth" if batch.condition == "loose" else "truth": batch.ground_truths}
        for method, results in batch.results.items():
            if method != "nearest":
                rows[f"x{batch.scale}, {batch.condition}: {method}"] = results
        for label, faces in rows.items():
            known = self._embeddings[label]
            if batch.paths[0] not in known:  # conditions and scales share their ground truth
                known.update(zip(batch.paths, self._recogniser.embed(faces), strict=True))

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
