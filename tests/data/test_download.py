import functools
import hashlib
import shutil
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from phonetorch import InputError
from phonetorch.data import download
from tests.recordings import write_corpus


@pytest.fixture
def served(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    write_corpus(tmp_path / "content/timit", ["dr1-fvmh0", "dr1-mcpm0", "dr2-faem0"])
    shutil.make_archive(tmp_path / "www/timit", "zip", tmp_path / "content")
    server = HTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "www")
    )
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setattr(download, "URL", f"http://127.0.0.1:{server.server_port}/timit.zip")
    monkeypatch.setattr(
        download, "SHA256", hashlib.sha256((tmp_path / "www/timit.zip").read_bytes()).hexdigest()
    )

    def stop():
        server.shutdown()
        server.server_close()

    yield stop
    stop()


def test_the_sample_is_downloaded_once_and_its_licence_named(served, command):
    first = command("train", "data=timit_sample", "model=svm")
    served()
    again = command("train", "data=timit_sample", "model=svm")
    assert "non-commercial" in first and "3 unseen speakers" in again


def test_offline_it_says_what_to_do(served, tmp_path):
    served()
    with pytest.raises(InputError, match=r"offline.*data=timit data\.root=PATH"):
        download.timit_sample(tmp_path / "downloads")


def test_a_wrong_checksum_is_refused(served, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "SHA256", "0" * 64)
    with pytest.raises(InputError, match="checksum is wrong"):
        download.timit_sample(tmp_path / "downloads")
