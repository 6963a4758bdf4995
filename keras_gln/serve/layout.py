"""Where things lie under a model root: `ROOT/NAME/VERSION/`."""

from pathlib import Path

from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

WARM_UP_FILE = Path("assets.extra", "tf_serving_warmup_requests")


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


def read_meta_graph(version: Path) -> MetaGraphDef:
    return SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs[0]
