"""The catalogue, and what is in stock. An item is in stock until it is said not to be."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from hushrec.data.catalog import Catalog
from hushrec.data.ids import Ids
from hushrec.web.service.store.database import Database, replace_if
from hushrec.web.service.store.schema import items

MOST_DETAILS = 200
_NAMES_PER_QUERY = 10_000
Details = Mapping[str, str]


def put_items(database: Database, rows: Sequence[dict[str, Any]]) -> None:
    """Details or stock that a row leaves out stay as they were. An empty detail is deleted."""
    names = list({row["item"] for row in rows})
    with database.write(len(rows), "items_revision") as write:
        merged = {name: {"item": name, "details": None, "in_stock": None} for name in names}
        for first in range(0, len(names), _NAMES_PER_QUERY):
            known = items.select().where(items.c.item.in_(names[first : first + _NAMES_PER_QUERY]))
            merged |= {row.item: row._asdict() for row in write.connection.execute(known)}
        for row in rows:
            entry = merged[row["item"]]
            if row["in_stock"] is not None:
                entry["in_stock"] = row["in_stock"]
            if row["details"] is not None:
                details = (entry["details"] or {}) | row["details"]
                entry["details"] = {name: value for name, value in details.items() if value}
        write.insert(items, [entry | {"revision": write.revision} for entry in merged.values()], replace_if)


def changed_since(database: Database, revision: int) -> Sequence[Any]:
    return database.read(items.select().where(items.c.revision > revision))


def page(database: Database, after: str, limit: int) -> Sequence[Any]:
    return database.read(items.select().where(items.c.item > after).order_by(items.c.item).limit(limit))


def as_catalog(details: Mapping[str, Details]) -> Catalog:
    ids = Ids.of(details)
    names = sorted({name for row in details.values() for name in row})[:MOST_DETAILS]
    columns = {name: [details[item].get(name) for item in ids] for name in names}
    return Catalog(ids, pl.DataFrame(columns, dict.fromkeys(names, pl.String)))
