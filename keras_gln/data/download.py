"""Where the faces come from when the user names no folder."""

import os
import socket
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import keras
from platformdirs import user_cache_path

from keras_gln.errors import InputError, first_line

LFW_URL = "https://ndownloader.figshare.com/files/5976015"
LFW_SHA256 = "b47c8422c8cded889dc5a13418c4bc2abbda121092b3533a83306f90d900100a"
TIMEOUT = 10  # seconds of silence


def default_faces() -> Path:
    """`$KERAS_GLN_DATA`, or else LFW in the user's cache."""
    if folder := os.environ.get("KERAS_GLN_DATA"):
        return Path(folder)
    return download_lfw(user_cache_path("keras-gln"))


def download_lfw(cache: Path, url: str = LFW_URL, sha256: str = LFW_SHA256) -> Path:
    """Fetch and unpack funneled LFW, once. The folder appears whole or not at all."""
    faces = cache / "lfw_funneled"
    if faces.is_dir():
        return faces
    cache.mkdir(parents=True, exist_ok=True)
    usual_timeout = socket.getdefaulttimeout()
    with tempfile.TemporaryDirectory(dir=cache) as work, redirect_stdout(sys.stderr):
        try:
            socket.setdefaulttimeout(TIMEOUT)  # `get_file` has none of its own
            unpacked = keras.utils.get_file(
                "lfw", url, file_hash=sha256, extract=True, cache_dir=work
            )
        except Exception as error:  # it raises that very class
            raise InputError(
                f"cannot download LFW ({first_line(error)}); "
                "pass a folder of faces with --data or set KERAS_GLN_DATA"
            ) from error
        finally:
            socket.setdefaulttimeout(usual_timeout)
        Path(unpacked, faces.name).rename(faces)
    return faces
