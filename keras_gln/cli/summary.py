"""The line that closes an upscaling job."""

from collections import Counter
from typing import TYPE_CHECKING

from keras_gln.cli.terminal import counted

if TYPE_CHECKING:
    from keras_gln.batch.report import Outcome


class Summary:
    def __init__(self, passed_over: int, aligned: bool, detect: bool) -> None:
        self.counts: Counter[str] = Counter(passed_over=passed_over)
        self._aligned, self._detect = aligned, detect

    def add(self, outcome: "Outcome") -> None:
        counts = self.counts
        if outcome.error or outcome.is_skipped:
            counts["failed" if outcome.error else "skipped"] += 1
            return
        counts["done"] += 1
        counts["doubtful"] += sum(not face["trusted"] for face in outcome.faces)
        counts["restored"] += sum(face["model"] is not None for face in outcome.faces)
        counts["tracks"] += len(outcome.fields.get("tracks", ()))
        if outcome.is_one_head:
            counts["heads"] += not self._aligned
        elif self._detect:
            counts["found"] += len(outcome.faces)
            counts["faceless"] += not outcome.faces

    def line(self, scale: int, out: str) -> str:
        counts = self.counts
        phrases = {
            "skipped": f"{counts['skipped']} skipped as already done",
            "found": f"{counted(counts['found'], 'face')} found",
            "faceless": f"no face found in {counted(counts['faceless'], 'picture')}",
            "heads": f"{counted(counts['heads'], 'picture')} taken as one cropped head",
            "restored": f"{counted(counts['restored'], 'face')} restored",
            "tracks": f"{counted(counts['tracks'], 'track')} followed",
            "doubtful": f"{counts['doubtful']} below the useful range (too coarse to trust)",
            "passed_over": f"{counted(counts['passed_over'], 'earlier result')} passed over",
            "failed": f"{counts['failed']} failed",
        }
        shown = {name for name in phrases if counts[name]}
        if counts["done"] > counts["faceless"]:
            shown.add("restored")  # even none, since sharp faces may be left alone
        details = (phrase for name, phrase in phrases.items() if name in shown)
        return ", ".join([f"{counts['done']} upscaled x{scale} into {out}", *details])
