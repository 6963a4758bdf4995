"""The path of a picture. The library, the command, the demo and the server all take it."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain

import numpy as np

from keras_gln.errors import InputError
from keras_gln.faces.detector import Detector, whole_frame
from keras_gln.faces.face import Face
from keras_gln.media.opening import MAX_PICTURE_PIXELS
from keras_gln.media.source import Picture, Source
from keras_gln.pipeline.background import Background, enlarge_background, keep_sharp_parts, reduced
from keras_gln.pipeline.composite import Canvas, composite
from keras_gln.pipeline.crop import Crop, crop_heads
from keras_gln.pipeline.enhance import enhance
from keras_gln.pipeline.locate import locate
from keras_gln.pipeline.measure import (
    check_reduction,
    measure_parts,
    measure_picture,
    with_reduction,
)
from keras_gln.pipeline.models import Models, OpenEngine
from keras_gln.pipeline.scene import Progress, Restoration, Scene, no_progress, part_of
from keras_gln.pipeline.trust import describe_faces
from keras_gln.runtime.local import Model
from keras_gln.spec import MAX_RESULT_PIXELS
from keras_gln.startup import occupy_standard_descriptors
from keras_gln.threads import check_threads, thread_limit

MAX_HEAD = 2048


class Pipeline:
    """Threads may share one, and it pickles. `keras_gln.upscale` describes the arguments.

    Args:
        detector: None is MTCNN, except that a thumbnail is taken as one cropped head.
        open_engine: Finds the engine for a face model, in this process unless told otherwise.
        open_background: The same for the models that enlarge backgrounds.
    """

    def __init__(
        self,
        scale: int | None = None,
        model: "Model | None" = None,
        *,
        strength: float | None = None,
        fast: bool = False,
        reduce: float | None = None,
        keep_background: bool = False,
        device: str = "cpu",
        keep_metadata: bool = False,
        detector: Detector | None = None,
        threads: int | None = None,
        open_engine: OpenEngine | None = None,
        open_background: OpenEngine | None = None,
    ) -> None:
        occupy_standard_descriptors()
        if detector is not None and not callable(detector):
            raise InputError(f"a detector is a function from pixels to faces, not {detector!r}")
        self.detector, self.keep_metadata = detector, keep_metadata
        self.reduce, self.keep_background = check_reduction(reduce), keep_background
        self.threads = None if threads is None else check_threads(threads)
        self.models = Models(model, fast, strength, device, open_engine, open_background)
        self.scale = self.models.output_scale(scale)

    def restore(
        self,
        sources: Sequence[Source],
        boxes: Sequence[Face] = (),
        on_progress: Progress = no_progress,
    ) -> list[Restoration]:
        """Small pictures are best given several at a time, so that their heads share a batch."""
        return self.render([self.analyse(source, boxes) for source in sources], on_progress)

    def analyse(self, source: Source, boxes: Sequence[Face] = ()) -> Scene:
        """Where the heads are, and how much detail they and the picture really have."""
        with thread_limit(self.threads):
            scene = locate(source, self.detector, boxes, self.reduce or self._reduction(source))
            if self.reduce:
                return with_reduction(scene, self.reduce)
            scene = measure_parts(scene, given=scene.heads[: len(boxes)])
        return replace(scene, is_sharp=False) if self.keep_background else scene

    def render(
        self,
        scenes: Sequence[Scene],
        on_progress: Progress = no_progress,
        background: Background = enlarge_background,
    ) -> list[Restoration]:
        """Crop each head, enhance it with a face network, and composite it on the background."""
        with thread_limit(self.threads):
            crops = [crop_heads(scene, self.scale, self.models) for scene in scenes]
            with closing(enhance(chain(*crops))) as enhanced:
                return [
                    self.compose(scene, own, enhanced, background, on_progress)
                    for scene, own in zip(scenes, crops, strict=True)
                ]

    def compose(
        self,
        scene: Scene,
        crops: Sequence[Crop],
        enhanced: Iterator[np.ndarray],
        background: Background,
        on_progress: Progress,
    ) -> Restoration:
        """The background, then each head, and then any caption that is sharper than both."""
        canvas = Canvas(scene.source, self.scale)
        if not any(crop.hides_background for crop in crops):
            behind = scene.unreduced() if self.keep_background else scene
            engine = self.models.for_background(behind, self.scale, plain=self.keep_background)
            low_res, hidden = reduced(behind.source, behind.reduction), [c.opaque for c in crops]
            background(
                canvas, low_res, engine, part_of(on_progress, 0, 0.5 if crops else 1), hidden
            )
        for done, crop in enumerate(crops, start=1):
            composite(canvas, crop, next(enhanced))
            on_progress(0.5 + 0.5 * done / len(crops))
        if scene.sharp_parts is not None:
            engine = self.models.for_background(scene.unreduced(), self.scale, plain=True)
            keep_sharp_parts(canvas, scene.source, scene.sharp_parts, engine)
        faces = describe_faces(scene, crops, self.models)
        return Restoration(scene, self.scale, canvas.values, faces)

    def read(self, picture: Picture) -> Source:
        return Source.of(picture, self.check_size, self.keep_metadata)

    def check_size(self, width: int, height: int) -> None:
        if self.detector is whole_frame and max(width, height) > MAX_HEAD:
            raise InputError(
                f"{width}x{height} is too large for one head; the limit is {MAX_HEAD} pixels a side"
            )
        limit = min(MAX_PICTURE_PIXELS, MAX_RESULT_PIXELS / self.scale**2)
        if width * height > limit:
            raise InputError(
                f"{width}x{height} is too large; at x{self.scale} "
                f"the limit is {limit / 1e6:g} megapixels"
            )

    def _reduction(self, source: Source) -> float | None:
        is_for_own_model = self.models.is_own_for_photos and self.detector is not whole_frame
        return None if is_for_own_model else measure_picture(source)
