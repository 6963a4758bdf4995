"""Everything but the inputs that decides a job's results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from keras_gln import __version__
from keras_gln.batch.seal import file_digest, text_digest
from keras_gln.faces.detector import no_faces, whole_frame
from keras_gln.faces.face import Face
from keras_gln.pipeline.models import OpenEngine
from keras_gln.pipeline.pipeline import Pipeline
from keras_gln.presets.cards import cards, model_file


@dataclass(frozen=True)
class Settings:
    """The arguments of `PhotoUpscaler`, and these.

    Attributes:
        aligned: Each picture is one cropped head.
        boxes: Faces to add, by the `source` of their task.
        server: What tells the models behind `open_engine` from any others.
    """

    scale: int | None = None
    model: str | None = None
    strength: float | None = None
    fast: bool = False
    device: str = "cpu"
    keep_metadata: bool = False
    aligned: bool = False
    detect: bool = True
    server: str | None = None
    open_engine: OpenEngine | None = field(default=None, compare=False)
    boxes: Mapping[str, Sequence[Face]] = field(default_factory=dict, compare=False)

    def upscaler(self) -> Pipeline:
        shared = "scale", "model", "open_engine", "strength", "fast", "device", "keep_metadata"
        options: dict[str, Any] = {name: getattr(self, name) for name in shared}
        detector = whole_frame if self.aligned else None if self.detect else no_faces
        return Pipeline(detector=detector, **options)

    def digester(self) -> Callable[[str], str]:
        """From a source to a digest, which changes whenever the result for the same bytes might."""
        values = {each.name: getattr(self, each.name) for each in fields(self) if each.compare}
        if self.model is not None and self.model not in cards() and not self.open_engine:
            values["model"] = file_digest(model_file(self.model))
        values["scale"] = self.upscaler().scale
        shared = text_digest(f"{__version__}{values}")
        return lambda source: (
            text_digest(f"{shared}{self.boxes[source]}") if source in self.boxes else shared
        )
