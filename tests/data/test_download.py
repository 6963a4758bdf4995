import hashlib
import io
import socket
import tarfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from keras_gln import InputError
from keras_gln.data.download import download_lfw


@pytest.fixture
def mirror():
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as contents:
        contents.addfile(tarfile.TarInfo("lfw_funneled/Ada/Ada_0001.jpg"))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(200)
            self.end_headers()
            self.wfile.write(archive.getvalue())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = 0
        server.url = f"http://127.0.0.1:{server.server_port}/lfw.tgz"
        server.sha256 = hashlib.sha256(archive.getvalue()).hexdigest()
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_lfw_is_downloaded_once(mirror, tmp_path):
    for _ in range(2):
        assert (download_lfw(tmp_path, mirror.url, mirror.sha256) / "Ada/Ada_0001.jpg").exists()
    assert mirror.requests == 1
    assert [path.name for path in tmp_path.iterdir()] == ["lfw_funneled"]


def test_a_wrong_checksum_leaves_nothing(mirror, tmp_path):
    with pytest.raises(InputError, match="hash does not match"):
        download_lfw(tmp_path, mirror.url)
    assert not list(tmp_path.iterdir())


def test_offline_it_says_how_to_pass_a_folder(mirror, tmp_path):
    mirror.shutdown()
    mirror.server_close()
    with pytest.raises(InputError, match=r"--data.*KERAS_GLN_DATA"):
        download_lfw(tmp_path, mirror.url)


def test_a_silent_server_is_given_up_on(tmp_path, monkeypatch):
    monkeypatch.setattr("keras_gln.data.download.TIMEOUT", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/lfw.tgz"
        with pytest.raises(InputError, match="timed out"):
            download_lfw(tmp_path, url)
    assert socket.getdefaulttimeout() is None
