"""`-` and pipes. Codecs need to seek, so what flows through one rests in a temporary file."""

import os
import shutil
import sys
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from keras_gln.errors import InputError

if TYPE_CHECKING:
    from keras_gln.batch.report import Outcome

STANDARD = "-"


def is_stream(name: str) -> bool:
    """Whether it can only be written to, and never replaced."""
    is_descriptor = name.startswith(("/dev/fd/", "/dev/std"))
    return is_descriptor or Path(name).is_fifo() or Path(name).is_char_device()


class Streams:
    """Stands files in for streams until `stack` closes, and puts the user's own names back."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._names: dict[str, str] = {}
        self._folder_for_stdout: str | None = None

    def input(self, name: str) -> str:
        is_standard = name == STANDARD
        if not (is_standard or (os.path.exists(name) and Path(name).is_fifo())):
            return name
        if is_standard and (sys.stdin.isatty() or name in self._names.values()):
            raise InputError("- takes one picture or video, piped into standard input")
        path = os.path.join(self._new_folder(), "stdin" if is_standard else Path(name).name)
        with (
            nullcontext(sys.stdin.buffer) if is_standard else open(name, "rb") as stream,
            open(path, "wb") as file,
        ):
            shutil.copyfileobj(stream, file)
        self._names[path] = name
        return path

    def out(self, name: str) -> str:
        if name != STANDARD:
            return name
        if sys.stdout.isatty():
            raise InputError("-o - writes a picture to standard output; redirect or pipe it")
        self._folder_for_stdout = self._new_folder()
        return self._folder_for_stdout

    def given_name(self, source: str) -> str:
        return self._names.get(source, source)

    def deliver(self, outcome: "Outcome") -> "Outcome":
        """Send its result on, if that is for standard output."""
        if self._folder_for_stdout and outcome.target:
            with open(outcome.target, "rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
            sys.stdout.buffer.flush()
            outcome = replace(outcome, target=STANDARD)
        if name := self._names.get(outcome.source):
            error = outcome.error and outcome.error.replace(outcome.source, name)
            outcome = replace(outcome, source=name, error=error)
        return outcome

    def _new_folder(self) -> str:
        from tempfile import TemporaryDirectory

        return self._stack.enter_context(TemporaryDirectory(prefix="gln-"))
