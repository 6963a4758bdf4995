"""What the page asks to have done with an upload. Each answer is ready to be sent as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from keras_gln.batch.outcome import face_record
from keras_gln.batch.report import face_of
from keras_gln.demo.layers import save_layers
from keras_gln.demo.stills import Redrawer
from keras_gln.demo.workspace import Upload, Workspace
from keras_gln.faces.face import Face
from keras_gln.media.kinds import Kind, kind_of
from keras_gln.media.source import Source
from keras_gln.media.writing import write_picture
from keras_gln.pipeline.background import Progress
from keras_gln.pipeline.clips import upscale_clip
from keras_gln.pipeline.photo import PhotoUpscaler
from keras_gln.pipeline.result import Redrawn, Result

FORMATS = {"png": ".png", "jpeg": ".jpg"}
FAITHFUL_SHARE = 0.75  # of a preview's progress, since that pass also has the background


@dataclass(frozen=True)
class Order:
    """The state of the page's controls.

    Attributes:
        faces: The only ones to redraw, once the user has added or removed any.
    """

    scale: int
    fast: bool
    strength: float
    suffix: str
    faces: Sequence[Face] | None

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> "Order":
        return cls(
            int(fields["scale"]),
            bool(fields["fast"]),
            float(fields["strength"]),
            FORMATS[fields["format"]],
            None if fields["faces"] is None else list(map(face_of, fields["faces"])),
        )

    @property
    def options(self) -> dict[str, Any]:
        """For a `PhotoUpscaler`."""
        faces = {"boxes": self.faces or (), "detect": self.faces is None}
        return {"scale": self.scale, "fast": self.fast, "strength": self.strength, **faces}

    @property
    def clip_stem(self) -> str:
        """Tells a clip's results apart. Clips always get the fast networks, and all their faces."""
        return f"x{self.scale}-{self.strength:.6f}"


@dataclass(frozen=True)
class Job:
    """
    Attributes:
        on_progress: It raises once nobody is waiting for the answer, which ends the job.
    """

    workspace: Workspace
    upload: Upload
    order: Order
    on_progress: Progress

    def preview(self) -> dict[str, Any]:
        """The layers to compare, and the faces in them. A clip's whole result comes with these."""
        kind = kind_of(self.upload.source)
        with self.upload.replacing("preview") as folder:
            answer = self._still(folder) if kind is Kind.STILL else self._clip(kind, folder)
        return answer | {"folder": self._address(folder)}

    def download(self) -> dict[str, Any]:
        """The result as the command would write it. A clip's is made only if it is not at hand."""
        if kind_of(self.upload.source) is not Kind.STILL:
            made = list(self.upload.folder.glob(f"*/{self.order.clip_stem}.*"))
            return {"file": self._address(made[0])} if made else self.preview()
        result = self._drawn(self._read(), self.order, self.on_progress)
        self.workspace.make_room(result.values.nbytes)
        with self.upload.replacing("download") as folder:
            target = folder / f"result{self.order.suffix}"
            write_picture(result.values, target, result.source.info)
        return {"file": self._address(target)}

    def _still(self, folder: Path) -> dict[str, Any]:
        """A result is linear in strength, so from its two ends the page can mix any other."""
        source, report, split = self._read(), self.on_progress, FAITHFUL_SHARE
        values = self.order.scale**2 * (source.colour.size + source.alpha.size)
        self.workspace.make_room(values * (2 + source.dtype.itemsize))  # with the background
        order = replace(self.order, strength=0)
        faithful = self._drawn(source, order, lambda share: report(split * share))
        if not faithful.faces:
            return self._shown(folder, after=faithful)
        found = None if faithful.is_one_head else [each.face for each in faithful.faces]
        order = replace(order, strength=1, faces=found)
        sharp = self._drawn(source, order, lambda share: report(split + (1 - split) * share))
        return self._shown(folder, after=faithful, sharp=sharp)

    def _clip(self, kind: Kind, folder: Path) -> dict[str, Any]:
        """The frame with the most faces stands for the rest."""
        fullest: list[Result] = []

        def consider(frame: Result) -> None:
            fullest[:] = [max([*fullest, frame], key=_presence)]
            self.workspace.make_room(2 * frame.values.nbytes)

        source, upscaler = self.upload.source, PhotoUpscaler(**self.order.options)
        target = folder / f"{self.order.clip_stem}{kind.default_suffix(source)}"
        upscale_clip(source, target, upscaler, consider, self.on_progress)
        return self._shown(folder, after=fullest[0]) | {"file": self._address(target)}

    def _read(self) -> Source:
        """Without the faces, since a found one may lie further out than a given one may."""
        return PhotoUpscaler(self.order.scale).read(self.upload.source)

    def _drawn(self, source: Source, order: Order, on_progress: Progress) -> Result:
        on_progress(0)
        upscaler = Redrawer(self.upload.folder, on_progress=on_progress, **order.options)
        (result,) = upscaler.results([source])
        return result

    def _shown(self, folder: Path, **results: Result) -> dict[str, Any]:
        result = results["after"]
        self.upload.info = result.source.info
        height, width = result.source.colour.shape[:2]
        faces = sorted(result.faces, key=lambda each: each.head.x)
        return {
            "width": width,
            "height": height,
            "scale": result.scale,
            "layers": save_layers(folder, results),
            "isOneHead": result.is_one_head,
            "faces": [_described(each, (height, width)) for each in faces],
        }

    def _address(self, path: Path) -> str:
        return f"/uploads/{path.relative_to(self.workspace.folder).as_posix()}"


def _presence(frame: Result) -> float:
    return sum(head.weight for head in frame.heads)


def _described(redrawn: Redrawn, shape: Sequence[int]) -> dict[str, Any]:
    rows, columns = redrawn.head.window(max(1, round(redrawn.head.side)), shape)
    return face_record(redrawn) | {
        "angle": redrawn.head.angle,
        "isDoubtful": bool(redrawn.is_doubtful),
        "closeUp": [columns.start, rows.start, columns.stop, rows.stop],
    }
