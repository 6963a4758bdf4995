"""Where the faces come from when the user names no folder."""

import hashlib
import os
import shutil
import tarfile
import tempfile
import urllib.request
from http.client import HTTPException
from pathlib import Path

from platformdirs import user_cache_path
from tqdm import tqdm

from keras_gln.errors import InputError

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
    with (
        tempfile.TemporaryDirectory(dir=cache) as work,
        tempfile.TemporaryFile(dir=cache) as archive,
    ):
        try:
            with (
                urllib.request.urlopen(url, timeout=TIMEOUT) as response,
                tqdm.wrapattr(response, "read", response.length, desc="LFW") as download,
            ):
                shutil.copyfileobj(download, archive)
        except (OSError, HTTPException) as error:
            raise InputError(
                f"cannot download LFW ({error}); "
                "pass a folder of faces with --data or set KERAS_GLN_DATA"
            ) from error
        archive.seek(0)
        if hashlib.file_digest(archive, "sha256").hexdigest() != sha256:
            raise InputError(
                f"{url}: the download has the wrong checksum; try again, or pass --data"
            )
        archive.seek(0)
        with tarfile.open(fileobj=archive) as contents:
            contents.extractall(work, filter="data")
        Path(work, faces.name).rename(faces)
    return faces
