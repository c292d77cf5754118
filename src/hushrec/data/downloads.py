"""Finding a public data set: in the folder that HUSHREC_DATA names, or else from its publisher."""

import hashlib
import logging
import os
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from hushrec.errors import HushrecError
from hushrec.files import MEGABYTE, read_limited, write_atomically
from hushrec.progress import task

log = logging.getLogger(__name__)

_KAGGLE = "https://www.kaggle.com/api/v1/datasets/download"
_LARGEST_FILE = 256 * MEGABYTE


@dataclass(frozen=True)
class Archive:
    url: str
    terms: str
    checksum: str | None = None
    """Of the zip file, where the publisher keeps that stable."""
    members: Mapping[str, str] | None = None
    """Otherwise the SHA-256 of each file in it."""


ARCHIVES = {
    "ml-100k": Archive(
        "https://files.grouplens.org/datasets/movielens/ml-100k.zip",
        "GroupLens, for non-commercial research",
        "md5:0e33842e24a9c977be4e0107933c0723",
    ),
    "ml-1m": Archive(
        "https://files.grouplens.org/datasets/movielens/ml-1m.zip",
        "GroupLens, for non-commercial research",
        "md5:c4d9eecfca2ab87c1945afe126590906",
    ),
    "movies-small": Archive(
        f"{_KAGGLE}/rounakbanik/the-movies-dataset",
        "GroupLens through Kaggle, for non-commercial research",
        members={"ratings_small.csv": "821795331fd974bbe7a8416f2a7eec2b548a485dedb47a073580b0a9a8a0a8d2"},
    ),
    "goodbooks-10k": Archive(
        f"{_KAGGLE}/zygmunt/goodbooks-10k",
        "Zygmunt Zajac, CC BY-SA 4.0",
        members={
            "book_tags.csv": "8ff2f0659be9ddbe10bf47ba33b5b69024f893f017ac665236f15bc97d862950",
            "books.csv": "04ca365d0d36bb9fccb5eb1e534111b889afd77b6367c686735206ea83432d94",
            "ratings.csv": "c5d10afdaef938a5b9a7feb200dd5027d410a7d9ff1bf518340233b7f0f8455e",
            "tags.csv": "87f316957564fa21c316a4f50afc87f07906f478f990eec027aaca00c536c449",
        },
    ),
}


def locate(file: str) -> Path:
    """The path of `folder/name`. Nothing is downloaded while HUSHREC_DATA is set."""
    if given := os.environ.get("HUSHREC_DATA"):
        if not (Path(given) / file).is_file():
            raise HushrecError(f"HUSHREC_DATA is {given}, which has no {file}. Put it there, or unset it to download.")
        return Path(given) / file
    cache = platformdirs.user_cache_path("hushrec")
    folder, name = file.split("/")
    if not (cache / file).is_file():
        if folder not in ARCHIVES:
            raise HushrecError(f"{file} is not downloaded by itself. Set HUSHREC_DATA to a folder that holds it.")
        write_atomically(cache / file, _fetch(ARCHIVES[folder], cache / f"{folder}.zip", name))
    return cache / file


def _fetch(archive: Archive, place: Path, name: str) -> bytes:
    import pooch

    advice = f"Try again, or put {place.stem}/{name} in a folder and set HUSHREC_DATA to it."
    log.info("Getting %s from %s (%s).", name, archive.url, archive.terms)
    pooch.get_logger().setLevel(logging.ERROR)
    try:
        pooch.retrieve(archive.url, archive.checksum, place.name, place.parent, downloader=_download)
        with zipfile.ZipFile(place) as opened:
            member = next(entry for entry in opened.namelist() if Path(entry).name == name)
            content = read_limited(opened.open(member), _LARGEST_FILE, name)  # type: ignore[arg-type]
        if archive.members and hashlib.sha256(content).hexdigest() != archive.members[name]:
            raise ValueError(f"the checksum of {name} does not match")
    except (OSError, ValueError, zipfile.BadZipFile, StopIteration) as error:
        place.unlink(missing_ok=True)
        raise HushrecError(
            f"Could not get {name} from {archive.url}: {str(error) or 'it is not there'}. {advice}"
        ) from None
    return content


def _download(url: str, target: str, pooch: object) -> None:
    from urllib.request import urlopen

    with (
        urlopen(url, timeout=60) as response,
        Path(target).open("wb") as stream,
        task("Downloading", response.length) as advance,
    ):
        while chunk := response.read(1 << 16):
            stream.write(chunk)
            advance(len(chunk))
