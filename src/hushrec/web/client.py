"""Sending files to a running service."""

import logging
import re
import time
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
import requests
from requests.adapters import HTTPAdapter, Retry

from hushrec.data.catalog import read_catalog
from hushrec.data.columns import ColumnsLike, simplify
from hushrec.data.events import TYPE_OF_STRENGTH, read_events
from hushrec.data.ratings import Ratings
from hushrec.data.reading import Source
from hushrec.errors import HushrecError, quote
from hushrec.market.gathering import PublicationsLike, gather_publications
from hushrec.privacy.reports import read_ratings
from hushrec.progress import task, track

log = logging.getLogger(__name__)

DEFAULT_URL = "http://127.0.0.1:8000"
_ROWS_PER_REQUEST, _BYTES_PER_REQUEST = 20_000, 4 << 20
_IN_STOCK_WORDS = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)


class _Client:
    def __init__(self, url: str, key: str) -> None:
        if not re.fullmatch(r"https://\S+|http://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?(/\S*)?", url):
            raise HushrecError(f"--url must start with https://, unless it is this machine's; {quote(url)} does not.")
        if not (key.strip().isascii() and key.strip().isprintable()):
            raise HushrecError("That is not a key. Copy it again, whole.")
        self._url, self._session = url.rstrip("/"), requests.Session()
        self._session.headers.update({"Authorization": f"Bearer {key.strip()}", "Content-Type": "application/json"})
        self._session.trust_env = url.startswith("https")  # no proxy may see the key
        retry = Retry(
            5, allowed_methods=None, status_forcelist=(429, 502, 503), backoff_factor=0.25, raise_on_status=False
        )
        self._session.mount(self._url, HTTPAdapter(max_retries=retry))

    def call(self, method: str, path: str, body: str | None = None) -> Any:
        try:
            response = self._session.request(
                method, f"{self._url}/v1/{path}", data=body and body.encode(), timeout=(10, 300), allow_redirects=False
            )
            answer = response.json()
        except requests.RequestException as error:
            raise HushrecError(
                f"No hushrec service answered at {self._url} ({type(error).__name__}). Check --url, and run again."
            ) from None
        if not response.ok:
            raise HushrecError(f"The service refused {path}: {answer.get('detail')}")
        return answer

    def send(self, path: str, rows: pl.DataFrame) -> None:
        size = max(1, min(_ROWS_PER_REQUEST, int(_BYTES_PER_REQUEST * len(rows) / max(rows.estimated_size(), 1))))
        for first in track(range(0, len(rows), size), f"Sending {path}"):
            self.call("POST", path, rows.slice(first, size).write_json())
        if len(rows):
            log.info("Sent %s %s.", f"{len(rows):,}", path)


def upload(
    ratings: Source | Sequence[Source] | None = None,
    *,
    key: str,
    url: str = DEFAULT_URL,
    events: Source | None = None,
    items: Source | None = None,
    publications: PublicationsLike = None,
    retrain: bool = False,
    columns: ColumnsLike = None,
    event_columns: ColumnsLike = None,
    item_column: str | None = None,
) -> None:
    """Check every file, and then send them. With `retrain`, wait until a new model serves."""
    published, has_rows = gather_publications(publications), any(part is not None for part in (ratings, events, items))
    if not (published or has_rows or retrain):
        raise HushrecError("There is nothing to upload. Give ratings, a publication, --events or --items.")
    client = _Client(url, key)
    caller = client.call("GET", "whoami")
    if has_rows and caller["role"] not in ("operator", "shop"):
        raise HushrecError(
            "This key cannot load ratings, so nothing was sent. A seller sends the file that publish wrote."
        )
    tables = {} if ratings is None else dict(_feedback(read_ratings(ratings, caller["scale"], columns=columns)))
    if events is not None:
        acts = read_events(events, columns=event_columns).to_frame()
        tables["events"] = acts.select("user", "item", type=pl.col("rating").replace_strict(TYPE_OF_STRENGTH))
    if items is not None:
        tables = {"items": _items(items, item_column)} | tables
    for publication in published:
        client.call("POST", "publications", publication.to_json())
        log.info("Sent the publication of %s.", quote(publication.seller))
    for path, rows in tables.items():
        client.send(path, rows)
    if retrain:
        _retrain(client)


def _feedback(ratings: Ratings) -> Iterator[tuple[str, pl.DataFrame]]:
    rows = pl.DataFrame({"user": ratings.users.text(), "item": ratings.items.text(), "rating": ratings.values})
    if ratings.mechanisms is not None:
        yield "reports", ratings.to_frame().filter(~ratings.clear)
    if ratings.stamps is not None:
        seconds = pl.Series(ratings.times(), nan_to_null=True)
        rows = rows.with_columns(time=(seconds * 1000).cast(pl.Int64).cast(pl.Datetime("ms", "UTC")))
    yield "ratings", rows.filter(ratings.clear)


def _items(source: Source, item_column: str | None) -> pl.DataFrame:
    catalog = read_catalog(source, item_column=item_column)
    rows, details = pl.DataFrame({"item": catalog.items.names}), catalog.details
    if stock := next((name for name in details.columns if simplify(name) == "instock"), None):
        words = details[stock].str.to_lowercase()
        if odd := [word for word in words.drop_nulls().unique() if word not in _IN_STOCK_WORDS]:
            raise HushrecError(f"The column {quote(stock)} holds {quote(odd[0])}. Write true or false.")
        rows, details = (
            rows.with_columns(in_stock=words.replace_strict(_IN_STOCK_WORDS, default=None)),
            details.drop(stock),
        )
    return rows.with_columns(details=details.to_struct()) if details.width else rows


def _retrain(client: _Client) -> None:
    with task("Training"):
        training = client.call("POST", "trainings")
        while training["status"] in ("queued", "running"):
            time.sleep(0.5)
            training = client.call("GET", f"trainings/{training['number']}")
    if training["status"] in ("rejected", "failed"):
        reasons = " ".join(training.get("objections", ["See the service's log."]))
        raise HushrecError(f"Everything was sent, but the training was {training['status']}. {reasons}")
    log.info("Model %s is serving.", training["number"])
