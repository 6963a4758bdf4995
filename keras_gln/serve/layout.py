"""Where things lie under a model root: `ROOT/NAME/VERSION/`."""

from contextlib import suppress
from pathlib import Path

from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

WARM_UP_FILE = Path("assets.extra", "tf_serving_warmup_requests")
USED_NUMBERS = ".versions"  # in the root, so that it outlives a model's folder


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


def read_meta_graph(version: Path) -> MetaGraphDef:
    return SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs[0]
