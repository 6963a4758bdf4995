"""Keeps the newest working version of each model under a root folder loaded."""

import gc
import logging
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from keras_gln.errors import InputError, first_line
from keras_gln.serve.contract import Servable
from keras_gln.startup import import_tensorflow_quietly

logger = logging.getLogger(__name__)

USED_NUMBERS = ".versions"  # in the root, so that it outlives a model's folder

Fingerprint = frozenset[tuple[Path, int, int]]


@dataclass(frozen=True)
class ServedModel:
    """Replaced whole and never changed, so that requests read it without a lock."""

    version: int | None = None
    servable: Servable | None = None
    seen: dict[int, str] = field(default_factory=dict)  # each version's load error, or ""

    @classmethod
    def only(cls, version: int, servable: Servable) -> "ServedModel":
        return cls(version, servable, {version: ""})


class Repository:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._models: dict[str, ServedModel] = {}
        self._broken: dict[Path, Fingerprint] = {}

    @property
    def loaded(self) -> dict[str, int]:
        return {
            name: model.version for name, model in self._models.items() if model.version is not None
        }

    def model(self, name: str) -> ServedModel:
        return self._models.get(name, ServedModel())

    def refresh(self) -> None:
        """Catch up with the folder. A new version takes over once it has loaded and warmed up."""
        before = self.loaded
        for name in sorted(
            {folder.name for folder in model_folders(self._root)} | set(self._models)
        ):
            self._models = self._models | {name: self._refreshed(name, self.model(name))}
        if self.loaded != before:
            gc.collect()  # a retired graph is a large cycle, and would linger

    def _refreshed(self, name: str, model: ServedModel) -> ServedModel:
        on_disk = versions(self._root / name)
        for version, folder in on_disk.items():
            if version == model.version:
                return model
            fingerprint = _fingerprint(folder)
            if self._broken.get(folder) == fingerprint:
                continue
            try:
                servable = _load(folder)
            except Exception as error:  # the server must outlive whatever is wrong with a version
                logger.warning(_failure(folder, error))
                self._broken[folder] = fingerprint
                model = replace(model, seen=model.seen | {version: first_line(error)})
            else:
                logger.info("serving %s version %d", name, version)
                return ServedModel(version, servable, model.seen | {version: ""})
        # With only broken versions left, the one in memory is still the best there is.
        return model if on_disk else ServedModel(seen=model.seen)


def model_folders(root: Path) -> list[Path]:
    return sorted(path for path in root.glob("[!.]*") if path.is_dir())


def versions(model: Path) -> dict[int, Path]:
    """A model's versions, newest first. As in TensorFlow Serving, `007` is version 7."""
    numbered = {
        int(path.name): path
        for path in model.glob("*")
        if path.name.isascii() and path.name.isdigit()
    }
    return dict(sorted(numbered.items(), reverse=True))


def new_version(model: Path) -> Path:
    """Claims a number that no export of this model has had, since a server never reloads one."""
    used = model.parent / USED_NUMBERS / model.name
    used.mkdir(parents=True, exist_ok=True)
    while True:
        number = str(max([*versions(model), *versions(used)], default=0) + 1)
        with suppress(FileExistsError):  # another export has just claimed it
            (used / number).touch(exist_ok=False)
            return model / number


def check_newest(model: Path) -> Path:
    """The version that TensorFlow Serving would start on, if it loads. It tries no other."""
    newest = next(iter(versions(model).values()), None)
    if newest is None:
        raise InputError(f"{model} holds no version, so TensorFlow Serving would wait for ever")
    try:
        _load(newest)
    except Exception as error:
        raise InputError(_failure(newest, error)) from error
    return newest


def _load(version: Path) -> Servable:
    import_tensorflow_quietly(onednn=True)
    from keras_gln.serve.saved_model import ExportServable

    return ExportServable(version)


def _failure(version: Path, error: Exception) -> str:
    return (
        f"{version} does not load ({first_line(error)}); "
        "while it is the newest, TensorFlow Serving would exit at its next start"
    )


def _fingerprint(folder: Path) -> Fingerprint:
    """Changes while a version is being copied in, so that it gets another try."""
    statuses = {path: path.lstat() for path in folder.rglob("*")}
    return frozenset(
        (path, status.st_size, status.st_mtime_ns) for path, status in statuses.items()
    )
