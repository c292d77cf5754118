"""From the page's form to a publication, and to all that the page says about it."""

import io
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from hushrec.data.columns import ColumnError
from hushrec.data.reading import Upload
from hushrec.data.table import as_number
from hushrec.data.writing import write_csv
from hushrec.errors import HushrecError
from hushrec.inspection import describe_publication
from hushrec.progress import collected_notes
from hushrec.publication import Publication, seller_name
from hushrec.seller.importing import read_rankings
from hushrec.seller.inputs import ProductFiles, read_seller_data
from hushrec.seller.mappings import Matches
from hushrec.seller.publishing import Protection, release

_ROLES = {
    "ratings": ("user", "item", "rating", "time"),
    "events": ("user", "item"),
    "shown": ("item", "rating", "count"),
}
_IN_PAGE_WORDS = {
    r"--(event-)?columns( [\w=,]+=\w+)?": "the lists under Columns",
    r"--scale LOW HIGH": "the ratings' range under More choices",
    r"--new-ledger": "Start afresh, under More choices",
    r", name another ledger for unrelated data with --ledger,": "",
    r"--catalog( FILE)?": "catalogue file",
    r"--events FILE": "an order export",
    r"--item-column NAME": "the catalogue's id column under More choices",
    r"--products": "A product export",
    r"^Starting the new ledger .*": r"\g<0> If you have published from another computer, copy its ledger here first.",
}


@dataclass
class Columns:
    header: list[str]
    chosen: dict[str, str | None]


@dataclass
class Outcome:
    error: str = ""
    notes: list[tuple[bool, str]] = field(default_factory=list)
    """Whether each is a warning, and its text."""
    columns: dict[str, Columns] = field(default_factory=dict)
    matches: Matches | None = None
    publication: Publication | None = None

    @property
    def promises(self) -> list[str]:
        return [in_page_words(line) for line in describe_publication(self.publication)] if self.publication else []

    @staticmethod
    def as_csv(frame: pl.DataFrame) -> str:
        stream = io.BytesIO()
        write_csv([frame], stream)
        return stream.getvalue().decode()


def in_page_words(message: str) -> str:
    for pattern, words in _IN_PAGE_WORDS.items():
        message = re.sub(pattern, words, message)
    return message


def run_job(form: Mapping[str, str], uploads: Mapping[str, list[Upload]], *, preview: bool) -> Outcome:
    outcome = Outcome()
    with collected_notes() as notes:
        try:
            _fill(outcome, form, uploads, preview)
        except HushrecError as error:
            outcome.error = in_page_words(str(error))
            for name, files in uploads.items():
                if isinstance(error, ColumnError) and name in _ROLES and files and str(error).startswith(files[0].name):
                    outcome.columns[name] = Columns(error.header, dict.fromkeys(_ROLES[name]) | _chosen(form, name))
    outcome.notes = [(level >= logging.WARNING, in_page_words(note)) for level, note in notes]
    return outcome


def _fill(outcome: Outcome, form: Mapping[str, str], uploads: Mapping[str, list[Upload]], preview: bool) -> None:
    first: dict[str, Any] = {name: files[0] for name, files in uploads.items() if files}
    seller, kind = seller_name(form.get("seller", "")), form.get("protection")
    files = ProductFiles(first.get("catalog"), first.get("products"), uploads.get("mapping") or None, form.get("id"))
    low, high = as_number(form.get("low", "1")), as_number(form.get("high", "5"))
    if low is None or high is None:
        raise HushrecError("The lowest and the highest rating must be numbers, such as 1 and 5.")
    if kind == "public":
        if not (shown := uploads.get("shown")):
            raise HushrecError("Add the saved pages, or the table of ratings that your shop shows.")
        source = shown if len(shown) > 1 else shown[0]
        found, outcome.matches = read_rankings(source, seller, files, (low, high), _chosen(form, "shown"))
        if found.items.is_empty():
            raise HushrecError("There is no rated item to publish. Check that your products match the catalogue.")
        outcome.publication = found
        return
    protection = Protection(exact=kind == "exact", pairs=kind == "exact" and "pairs" in form)
    protection.check(files.catalog)
    chosen = _chosen(form, "ratings"), _chosen(form, "events")
    data = read_seller_data(first.get("ratings"), first.get("events"), files, (low, high), None, *chosen)
    for name, table in data.tables.items():
        outcome.columns[name] = Columns(list(table.header), {role: table.roles.get(role) for role in _ROLES[name]})
    outcome.matches = data.matches
    outcome.publication = release(data, seller, protection, new_ledger="afresh" in form, preview=preview)


def _chosen(form: Mapping[str, str], name: str) -> dict[str, str]:
    columns = {role: form.get(f"{name}.{role}", "") for role in _ROLES[name]}
    # A file without a header has made-up names, which stand for positions.
    return {role: re.sub(r"^column_(?=\d+$)", "", column) for role, column in columns.items() if column}
