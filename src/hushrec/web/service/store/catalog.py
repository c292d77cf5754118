"""The catalogue, and what is in stock. An item is in stock until it is said not to be."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
import sqlalchemy as sql

from hushrec.data.catalog import Catalog
from hushrec.data.ids import Ids
from hushrec.web.service.store.database import Database, Insert
from hushrec.web.service.store.schema import items

MOST_DETAILS = 200
Details = Mapping[str, str]


def _keep_the_rest(insert: Insert) -> Insert:
    changes = {
        name: sql.func.coalesce(insert.excluded[name], items.c[name]) for name in ("details", "in_stock", "revision")
    }
    return insert.on_conflict_do_update(index_elements=items.primary_key, set_=changes)


def put_items(database: Database, rows: Sequence[dict[str, Any]]) -> None:
    """Details or stock that a row leaves as None stay as they were."""
    with database.write(len(rows), "items_revision") as write:
        write.insert(items, [row | {"revision": write.revision} for row in rows], _keep_the_rest)


def changed_since(database: Database, revision: int) -> Sequence[Any]:
    return database.read(items.select().where(items.c.revision > revision))


def page(database: Database, after: str, limit: int) -> Sequence[Any]:
    return database.read(items.select().where(items.c.item > after).order_by(items.c.item).limit(limit))


def as_catalog(details: Mapping[str, Details]) -> Catalog:
    ids = Ids.of(details)
    names = sorted({name for row in details.values() for name in row})[:MOST_DETAILS]
    columns = {name: [details[item].get(name) for item in ids] for name in names}
    return Catalog(ids, pl.DataFrame(columns, dict.fromkeys(names, pl.String)))
