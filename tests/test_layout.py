import re
from pathlib import Path

import keras_gln

# Each package may import only those before it.
ORDER = ["models", "presets", "pipeline", "data", "serve", "evaluate", "train", "cli"]


def test_imports_point_one_way():
    root = Path(keras_gln.__file__).parent
    assert sorted(ORDER) == sorted(path.parent.name for path in root.glob("*/__init__.py"))
    for place, package in enumerate(ORDER):
        for module in (root / package).glob("*.py"):
            imported = set(re.findall(r"(?:from|import) keras_gln\.(\w+)", module.read_text()))
            assert imported.isdisjoint(ORDER[place + 1 :]), module
