"""One input's files: whether they are done, whether they may be replaced, and their writing."""

import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from keras_gln.batch.comparison import before_and_after, cut_out, face_windows
from keras_gln.batch.naming import Task
from keras_gln.batch.placing import NOT_OURS, Placer, clear_partial_files
from keras_gln.batch.plan import Plan
from keras_gln.batch.seal import FaceRecord, Origin, Seal, add_seal, read_seal, suffix_of
from keras_gln.media.files import naming
from keras_gln.media.writing import save_picture
from keras_gln.pipeline.scene import Restoration

FACE_NAME = re.compile(r"\d{3,}\.png")


class Outputs:
    def __init__(self, task: Task, origin: Origin, plan: Plan, placer: Placer) -> None:
        self.task, self._origin, self._plan, self._placer = task, origin, plan, placer

    def finished_before(self) -> Seal | None:
        """The result's seal, if an earlier run left all that this one would write."""
        seal = self._current(self.task.target)
        if seal is None or not all(map(self._current, self._extras(len(seal.faces)))):
            return None
        self._clear_stale_faces(len(seal.faces))
        return seal

    def check(self, face_count: int = 0) -> None:
        """Raise if anything that should be kept is in the way."""
        for path in [self.task.target, *self._extras(face_count)]:
            self._placer.check(path, self._objection)

    def write(self, result: Restoration, faces: list[FaceRecord]) -> None:
        info = result.info
        if self._plan.faces:
            self.check(len(faces))  # only now is it known which names they need
            for path, window in zip(self._faces(len(faces)), face_windows(result), strict=True):
                self._write_picture(cut_out(result, window), path, info)
        self._clear_stale_faces(len(faces))
        if self._plan.sheets:
            is_grey = result.values.shape[-1] < 3  # and then its profile does not fit a sheet
            self._write_picture(before_and_after(result), self.task.sheet, {} if is_grey else info)
        self._write_picture(result.values, self.task.target, info, faces)

    @contextmanager
    def staged(self, path: str, faces: Sequence[FaceRecord]) -> Iterator[BinaryIO]:
        """Yield a file that is then sealed, with `faces` as they are by then, and put in place."""
        with self._placer.staged(path, self._objection) as file:
            yield file
            add_seal(file, suffix_of(path), Seal(self._origin, list(faces)))

    def _write_picture(
        self,
        levels: np.ndarray,
        path: str,
        info: Mapping[str, Any],
        faces: Sequence[FaceRecord] = (),
    ) -> None:
        suffix, encoded = suffix_of(path), io.BytesIO()  # which saves a dozen system calls
        with naming(Path(path)):
            save_picture(levels, encoded, suffix, info)
            add_seal(encoded, suffix, Seal(self._origin, list(faces)))
            with self._placer.staged(path, self._objection) as file:
                file.write(encoded.getbuffer())

    def _extras(self, face_count: int) -> list[str]:
        sheets = [self.task.sheet] if self._plan.sheets else []
        return sheets + (self._faces(face_count) if self._plan.faces else [])

    def _faces(self, count: int) -> list[str]:
        folder = self.task.faces_folder
        return [os.path.join(folder, f"{number:03}.png") for number in range(1, count + 1)]

    def _current(self, path: str) -> Seal | None:
        seal = read_seal(path)
        return seal if seal and seal.origin.has_result_of(self._origin) else None

    def _objection(self, path: str) -> str | None:
        seal = read_seal(path)
        if seal is None:
            return NOT_OURS
        return None if self._may_replace(seal) else "which is the result of another input"

    def _may_replace(self, seal: Seal) -> bool:
        return self._plan.is_named or seal.origin.has_input_of(self._origin)

    def _clear_stale_faces(self, count: int) -> None:
        """Any that the user edited, renamed or linked there are theirs."""
        folder = self.task.faces_folder
        if not os.path.isdir(folder):
            return
        clear_partial_files(folder)
        earlier = read_seal(self.task.target)

        def is_stale(number: int, seal: Seal) -> bool:
            if self._plan.faces:  # from a run that found more
                return number > count and (self._placer.overwrite or self._may_replace(seal))
            is_of_earlier = earlier is not None and seal.origin == earlier.origin
            return is_of_earlier and not seal.origin.has_result_of(self._origin)

        for name in filter(FACE_NAME.fullmatch, os.listdir(folder)):
            path = os.path.join(folder, name)
            is_theirs = os.path.islink(path) or self._placer.is_original(path)
            if not is_theirs and (seal := read_seal(path)) and is_stale(int(Path(name).stem), seal):
                os.unlink(path)
                with suppress(OSError):  # until the last one is gone
                    os.rmdir(folder)
