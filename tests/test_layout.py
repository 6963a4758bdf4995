import ast
import graphlib
from pathlib import Path

import pytest

import keras_gln

ROOT = Path(keras_gln.__file__).parent
# Each package may import only those before it.
ORDER = [
    "media",
    "models",
    "presets",
    "runtime",
    "faces",
    "pipeline",
    "batch",
    "data",
    "serve",
    "evaluate",
    "train",
    "demo",
    "cli",
]


def imports_of(path):
    """Wherever they stand in the file, and with each name that may be a module."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, path
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


IMPORTS = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): set(
        imports_of(path)
    )
    for path in ROOT.rglob("*.py")
    if path != ROOT / "__init__.py"
}


def imported_by(package):
    inside = (names for module, names in IMPORTS.items() if module.split(".")[1] == package)
    return {f"{name}." for names in inside for name in names}


def test_every_package_has_its_place():
    assert sorted(ORDER) == sorted(path.parent.name for path in ROOT.glob("*/__init__.py"))


@pytest.mark.parametrize("package", ORDER)
def test_imports_point_one_way(package):
    later = tuple(f"keras_gln.{name}." for name in ORDER[ORDER.index(package) + 1 :])
    assert not [name for name in imported_by(package) if name.startswith(later)]


def test_no_modules_import_each_other():
    graphlib.TopologicalSorter({name: used - {name} for name, used in IMPORTS.items()}).prepare()


@pytest.mark.parametrize("package", ["media", "faces", "pipeline", "batch", "demo"])
def test_upscaling_imports_neither_tensorflow_nor_keras(package):
    assert not [name for name in imported_by(package) if name.startswith(("tensorflow.", "keras."))]
