import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("module", "extra", "arguments"),
    [
        ("av", "video", ["upscale", "a.mp4", "-o", "out"]),
        ("dlib", "recognition", ["evaluate", "--verify", "--data", "faces"]),
    ],
)
def test_a_missing_extra_names_its_install_command(
    gln, faces, monkeypatch, module, extra, arguments
):
    Path("a.mp4").touch()
    Path("faces").symlink_to(faces)
    monkeypatch.setitem(sys.modules, module, None)
    assert gln(*arguments).failed_with(f"pip install '.[{extra}]'")
