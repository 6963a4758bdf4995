"""From an input's file to its staged results, on a thread or on another machine."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from PIL import Image

from keras_gln.batch.extras import EXTRAS, FACES, SHEET, ContactSheet, close_up_face, face_ending
from keras_gln.batch.outputs import Draft, StagedFile, failing
from keras_gln.batch.plan import Task, suffix_of
from keras_gln.batch.record import Entry, file_digest, stream_digest, text_digest
from keras_gln.batch.report import with_model_name
from keras_gln.batch.settings import Settings
from keras_gln.errors import InputError
from keras_gln.media.animation import Frame
from keras_gln.media.atomic import Writer
from keras_gln.media.files import naming, read_picture
from keras_gln.media.kinds import Kind, kind_of, kind_of_picture
from keras_gln.media.pixels import area
from keras_gln.media.source import Source
from keras_gln.media.writing import FORMATS, check_fits, save_picture
from keras_gln.pipeline.close_ups import CloseUp, restore_faces
from keras_gln.pipeline.enhance import BATCH_PIXELS
from keras_gln.pipeline.pipeline import Pipeline
from keras_gln.pipeline.scene import Progress, Restoration
from keras_gln.pipeline.streaming import SMALL_PICTURE
from keras_gln.threads import in_groups, thread_limit

_pipeline_of = lru_cache(maxsize=4)(lambda settings, token: settings.pipeline())


@dataclass(frozen=True)
class Worker:
    """Threads may share one. It pickles small, and a process builds its pipeline once a job.

    Attributes:
        digest: That of `settings`.
        extras: What to save beside each result, from `extras.EXTRAS`.
    """

    settings: Settings
    digest: str
    extras: Sequence[str]
    overwrite: bool
    writer: Writer

    @property
    def pipeline(self) -> Pipeline:
        return _pipeline_of(self.settings, self.writer.token)

    def begin(self, drafts: list[Draft]) -> list[Draft]:
        """Skip what is done, and stage small stills in batches. The others stay due."""
        for draft in drafts:
            if draft.is_due:
                with failing(draft):
                    self._identify(draft)
        small = ((d, source) for d in drafts if d.is_due and (source := self._read_small(d.task)))
        with thread_limit(self.settings.threads):
            for batch in in_groups(small, lambda pair: area(pair[1].colour), BATCH_PIXELS):
                self._stage_batch(batch)
        return drafts

    def finish(self, draft: Draft, on_progress: Progress) -> None:
        """Stage one that is still due, with every thread and with progress."""
        source, target = Path(draft.task.source), Path(draft.task.target)
        with thread_limit(self.settings.threads), failing(draft):
            kind = kind_of(source)
            if kind is not Kind.STILL:
                return self._stage_clip(draft, kind, on_progress)
            if draft.task.only_faces:
                return self._stage_faces(draft, self.pipeline.read(source))
            kind.check_target(target)
            picture = self.pipeline.read(source)
            height, width = (self.pipeline.scale * side for side in picture.colour.shape[:2])
            with naming(target):
                check_fits(FORMATS[target.suffix.lower()], width, height)  # before the work
            (restoration,) = self.pipeline.restore([picture], draft.task.boxes, on_progress)
            return self._stage_still(draft, restoration)

    def _identify(self, draft: Draft) -> None:
        """Before the input is read, so that a change in between shows on the next run."""
        task, settings = draft.task, self.digest
        if task.boxes:
            settings = text_digest(f"{settings}{[face.as_json() for face in task.boxes]}")
        draft.entry = Entry(file_digest(task.source), settings, task.suffix)
        if earlier := draft.finished_before(self.extras):
            draft.entry, draft.is_skipped = earlier, True
        elif not self.overwrite:
            draft.check_early(self.extras)

    def _read_small(self, task: Task) -> Source | None:
        def decode(picture: Image.Image) -> Source | None:
            is_small = picture.width * picture.height <= SMALL_PICTURE
            is_wanted = is_small and kind_of_picture(picture) is Kind.STILL
            return self.pipeline.read(picture) if is_wanted else None

        if suffix_of(task.target) in Kind.STILL.suffixes and not (task.boxes or task.only_faces):
            with suppress(InputError):
                return read_picture(Path(task.source), decode)
        return None

    def _stage_batch(self, batch: Sequence[tuple[Draft, Source]]) -> None:
        """If it fails, its pictures stay due, and show one by one which is at fault."""
        with suppress(InputError), naming(Path()):
            restorations = self.pipeline.restore([source for _, source in batch])
            for (draft, _), restoration in zip(batch, restorations, strict=True):
                with failing(draft):
                    self._stage_still(draft, restoration)

    def _stage_still(self, draft: Draft, restoration: Restoration) -> None:
        self._stage_picture(draft, draft.task.suffix, (restoration.values, restoration.info))
        extras: dict[str, list[str]] = {kind: [] for kind in self.extras}
        for kind, endings in extras.items():
            for ending, picture in EXTRAS[kind](restoration):
                self._stage_picture(draft, ending, picture)
                endings.append(ending)
        self._describe(draft, {"faces": _faces_of(restoration)}, extras)
        draft.is_one_head = restoration.scene.is_one_head

    def _stage_faces(self, draft: Draft, picture: Source) -> None:
        scene = self.pipeline.analyse(picture, draft.task.boxes)
        with self._staging_close_ups(draft) as (stage, extras):
            faces = [stage(close_up) for close_up in restore_faces(scene, self.pipeline)]
        self._describe(draft, {"faces": faces}, extras)
        draft.is_one_head = scene.is_one_head

    def _stage_clip(self, draft: Draft, kind: Kind, on_progress: Progress) -> None:
        """Its faces are those of every page, or else of the first frame that has most."""
        from keras_gln.pipeline.clips import restore_clip

        if self.extras and kind is Kind.PAGES:
            raise InputError(
                f"a sheet or saved faces need a photo or a clip, and it is {kind.noun}"
            )
        task, pages = draft.task, 0
        faces: list[dict[str, Any]] = []

        def note(frame: Restoration) -> None:
            nonlocal pages
            if kind is Kind.PAGES:
                pages += 1
                faces.extend(face | {"page": pages} for face in _faces_of(frame))
            elif len(frame.faces) > len(faces):
                faces[:] = _faces_of(frame)
                draft.is_one_head = frame.scene.is_one_head

        def note_still(still: CloseUp) -> None:
            face = stage(still)
            if task.only_faces:  # there are no frames, so these stand in
                faces.append(face | {"track": still.number})

        with self._staging_close_ups(draft) as (stage, extras):
            tracks = restore_clip(
                Path(task.source),
                None if task.only_faces else Path(task.target),
                self.pipeline,
                task.boxes,
                note,
                on_progress,
                lambda _: self._stage(draft, task.suffix),
                note_still if extras else None,
            )
        followed = {} if kind is Kind.PAGES else {"tracks": [track.as_json() for track in tracks]}
        self._describe(draft, {"faces": faces} | followed, extras)

    @contextmanager
    def _staging_close_ups(
        self, draft: Draft
    ) -> Iterator[tuple[Callable[[CloseUp], dict[str, Any]], dict[str, list[str]]]]:
        """Gives what stages one and returns its face, and the endings of all that gets staged."""
        extras: dict[str, list[str]] = {kind: [] for kind in self.extras}
        sheet = ContactSheet()

        def stage(close_up: CloseUp) -> dict[str, Any]:
            if FACES in extras:
                extras[FACES].append(face_ending(close_up.number))
                self._stage_picture(draft, extras[FACES][-1], close_up_face(close_up))
            if SHEET in extras:
                sheet.add(close_up)
            return close_up.face.as_json()

        yield stage, extras
        if SHEET in extras:
            extras[SHEET].append(SHEET)
            self._stage_picture(draft, SHEET, sheet.picture())

    def _describe(
        self, draft: Draft, fields: Mapping[str, Any], extras: dict[str, list[str]]
    ) -> None:
        """A model's path stays out of the record, and the job puts it back into the report."""
        fields = with_model_name(fields, self.settings.model and "named")
        draft.entry = draft.entry._replace(fields=fields, extras=extras)

    def _stage_picture(self, draft: Draft, ending: str, picture: Frame) -> None:
        path, encoded = draft.task.path(ending), io.BytesIO()  # which saves a dozen system calls
        levels, info = picture
        with naming(Path(path)):
            save_picture(levels, encoded, suffix_of(path), info)
            with self.writer.stage(path) as file:
                file.write(encoded.getbuffer())
        draft.staged[ending] = StagedFile(file.name, stream_digest(encoded))

    @contextmanager
    def _stage(self, draft: Draft, ending: str) -> Iterator[BinaryIO]:
        with self.writer.stage(draft.task.path(ending)) as file:
            yield file
            digest = stream_digest(file)
        draft.staged[ending] = StagedFile(file.name, digest)


def _faces_of(restoration: Restoration) -> list[dict[str, Any]]:
    return [face.as_json() for face in restoration.faces]
