"""Tables with a row per item: catalogues, item details and filter lists."""

import logging
import os
from dataclasses import dataclass

import numpy as np
import polars as pl

from hushrec.data.columns import AmbiguousColumn, Shape
from hushrec.data.ids import IdColumn, Ids, IdsLike
from hushrec.data.reading import Source, read_table
from hushrec.data.table import Table
from hushrec.errors import quote

log = logging.getLogger(__name__)

_ITEMS = Shape(("item",), keep_others=True, also={"item": "id"}, fix="--item-column NAME")
_TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".parquet", ".xlsx", ".gz")
_PAIRS = Shape(("user", "item"))


@dataclass(frozen=True)
class Catalog:
    items: Ids
    details: pl.DataFrame
    """The other columns as text, a row per item in the order of `items`."""

    def details_for(self, items: Ids) -> pl.DataFrame:
        """The details in another order, empty for items that are not here."""
        rows = pl.Series(self.items.find(items)).replace(-1, None)
        return self.details.select(pl.all().gather(rows))


def read_catalog(source: Source, *, item_column: str | None = None, known: Ids | None = None) -> Catalog:
    """Read a table of items. If several columns could be the id, the one that holds the `known` items is."""
    if isinstance(source, Catalog):
        return source
    table = _read_items(source, item_column, known)
    items = table.ids("item")
    codes, first_rows = np.unique(items.codes, return_index=True)
    details = [
        _as_text(cells.gather(first_rows[codes >= 0]))
        for cells in table.frame
        if cells.name != table.roles["item"] and (not cells.dtype.is_nested() or cells.dtype == pl.List(pl.String))
    ]
    return Catalog(items.ids, pl.DataFrame(details))


def _as_text(cells: pl.Series) -> pl.Series:
    text = cells.list.join("|") if cells.dtype.is_nested() else cells.cast(pl.String)
    return text.str.strip_chars().replace("", None)


def _read_items(source: Source, item_column: str | None, known: Ids | None) -> Table:
    try:
        return read_table(source, _ITEMS.choosing(item_column and {"item": item_column}))
    except AmbiguousColumn as ambiguous:
        if known is None:
            raise
        tables = [read_table(source, _ITEMS.choosing({"item": name})) for name in ambiguous.names]
        hits = [np.count_nonzero(known.find(table.ids("item").ids) >= 0) for table in tables]
        if max(hits) <= 2 * sorted(hits)[-2]:
            raise
        best = tables[hits.index(max(hits))]
        log.info(
            "%s: column %s holds the rated items, so it was taken as the id.", best.name, quote(best.roles["item"])
        )
        return best


def item_list(items: IdsLike | Source, known: Ids) -> Ids:
    """Ids given as they are, or a frame or a file with an item column. Text is an id unless it only fits a file."""
    names_file = isinstance(items, str) and known.find([items])[0] < 0 and items.lower().endswith(_TABLE_ENDINGS)
    if names_file or isinstance(items, os.PathLike) or hasattr(items, "columns"):
        return read_catalog(items, known=known).items
    return IdColumn.of(items).ids


def read_pairs(source: Source, columns: str | None = None) -> tuple[IdColumn, IdColumn]:
    """Read `user,item`, in order and without empty rows."""
    table = read_table(source, _PAIRS.choosing(columns))
    users, items = table.ids("user"), table.ids("item")
    filled = np.flatnonzero((users.codes >= 0) | (items.codes >= 0))
    return users.take(filled), items.take(filled)
