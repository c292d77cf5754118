import hashlib
import io
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import polars as pl
import pytest
from helpers import hold_out, rmse, write

import hushrec
from hushrec.data import downloads, public
from hushrec.data.generated import generate

CONTENT = b"1\t2\t3\t4\n"


@pytest.fixture
def publisher(monkeypatch, tmp_path):
    """A server on loopback with one archive. Gives its address and checksum."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as opened:
        opened.writestr("ml-100k/u.data", CONTENT)
    write("site/data.zip", archive.getvalue())
    monkeypatch.delenv("HUSHREC_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads.platformdirs, "user_cache_path", lambda name: tmp_path / "cache")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield (
            f"http://127.0.0.1:{server.server_port}/data.zip",
            "sha256:" + hashlib.sha256(archive.getvalue()).hexdigest(),
        )
        server.shutdown()


def test_a_data_set_is_downloaded_once(publisher, monkeypatch):
    url, checksum = publisher
    monkeypatch.setattr(downloads, "ARCHIVES", {"ml-100k": downloads.Archive(url, "terms", checksum)})
    assert downloads.locate("ml-100k/u.data").read_bytes() == CONTENT
    Path("site/data.zip").unlink()
    assert len(public.load_ratings("ml-100k")) == 1


@pytest.mark.parametrize(
    "fault", [{"checksum": "sha256:" + "0" * 64}, {"members": {"u.data": "0" * 64}}, {"gone": True}]
)
def test_a_bad_download_leaves_nothing(publisher, monkeypatch, fault):
    options = dict(fault)
    url = publisher[0] + ".gone" * options.pop("gone", False)
    monkeypatch.setattr(downloads, "ARCHIVES", {"ml-100k": downloads.Archive(url, "terms", **options)})
    with pytest.raises(hushrec.HushrecError, match="HUSHREC_DATA"):
        downloads.locate("ml-100k/u.data")
    assert not [path for path in Path("cache").rglob("*") if path.is_file()]


@pytest.fixture
def generated_data(monkeypatch):
    world = generate(users=150, items=80, ratings=4000)
    monkeypatch.setattr(public, "load_ratings", lambda name: hushrec.read_ratings(world.ratings))
    monkeypatch.setattr(public, "load_books", lambda: world.catalog)


@pytest.mark.parametrize(("study", "published", "claims"), [("marketplace", 54, 6), ("local-privacy", 80, 4)])
def test_every_published_figure_and_claim_is_answered(generated_data, command, study, published, claims):
    verdict = command(f"reproduce {study} --folds 1 --out report").out
    results = pl.read_csv("report/results.csv", infer_schema_length=None)
    assert results.drop_nulls(["published", "mean"]).height == published
    assert "auto" in results["model"]
    assert verdict.count("Holds:") + verdict.count("Does not hold:") == claims
    assert Path("report/report.html").read_text().count("<svg") >= 8


def test_auto_beats_the_published_figures(public_data):
    train, test = hold_out(public.load_ratings("ml-100k"))
    assert rmse(hushrec.train(train), test) < 0.885
