"""Each kind of model, once exported: what it answers, and where a GPU's server would run it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import grpc
import pytest
from calls import OLD_EXPORT, bicubic_model, file_of, served_files, served_pixels
from references import largest_difference, psnr

from keras_gln.serve.export import export
from keras_gln.serve.server import Server

ARITHMETIC = {"Conv2D", "_FusedConv2D", "Conv2DBackpropInput"}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    mine = tmp_path_factory.mktemp("mine") / "mine.keras"
    bicubic_model().save(mine)
    return {name: name for name in ("large-x8", "paper-x8")} | {"mine": mine}


@pytest.fixture(scope="module")
def kinds(models, general, tmp_path_factory):
    root = tmp_path_factory.mktemp("kinds")
    shutil.copytree(general, root / general.name)
    for model in models.values():
        export(model, root)
    return root


@pytest.fixture(scope="module")
def channel(kinds):
    with Server(kinds, port=0) as server, grpc.insecure_channel(server.address) as channel:
        yield channel


@pytest.mark.parametrize(
    ("name", "size"), [("large-x8", (21, 27)), ("paper-x8", (16, 16)), ("mine", (37, 5))]
)
def test_it_answers_in_colour_as_it_does_locally(channel, models, local, head, name, size):
    small, _ = head(*size)
    assert (
        largest_difference(served_pixels(channel, [small], name)[0], local(small, models[name]))
        <= 1
    )


def test_the_general_network_takes_whole_pictures(channel, local, scene):
    picture = scene[0].crop((0, 0, 301, 262))  # two windows each way
    (served,) = served_files(channel, [file_of(picture)], "photo-x4")
    assert psnr(served, local(picture, "photo-x4")) > 60


def test_a_fixed_size_model_takes_only_its_own(channel, presets, small):
    with grpc.insecure_channel(presets.address) as other:
        for each in channel, other:
            with pytest.raises(grpc.RpcError, match="1 to 256, 16, 16, 3"):
                served_pixels(each, [small], "paper-x8")
            with pytest.raises(grpc.RpcError, match="must be 16x16"):
                served_files(each, [file_of(small)], "paper-x8")


@pytest.mark.parametrize("name", ["large-x8", "photo-x4", "paper-x8"])
def test_a_preset_answers_much_as_its_export_does(channel, presets, head, name):
    pictures = [head(16, 16)[0]]
    with grpc.insecure_channel(presets.address) as other:
        assert (
            psnr(served_pixels(other, pictures, name), served_pixels(channel, pictures, name)) > 40
        )


def test_a_gpu_gets_the_whole_network_and_no_copy_inside_a_loop(kinds, exported):
    """With the network inside a loop, any of its ops on the CPU would need such a copy."""
    folders = [*kinds.glob("[!.]*/1"), *exported.glob("[!.]*/1")]
    command = [sys.executable, Path(__file__).with_name("fake_gpu.py"), OLD_EXPORT / "1", *folders]
    old, *new = json.loads(subprocess.check_output(command)).values()
    assert old["raw"]["copies"], "the method must find those that version 0.1 made"
    assert len(new) == 6
    for folder, placements in zip(folders, new, strict=True):
        mentions = (folder / "saved_model.pb").read_bytes().count(b"ResizeBicubic")
        assert mentions == 0
        for looped in placements.values():
            assert ARITHMETIC & set(looped["ops"])
            assert looped["copies"] == []
