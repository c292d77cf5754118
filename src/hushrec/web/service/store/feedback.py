"""Shoppers' ratings, reports and events. Each write can be repeated without changing the result."""

from collections.abc import Sequence
from typing import Any

import polars as pl
import sqlalchemy as sql

from hushrec.data.events import STRENGTH
from hushrec.data.ids import IdColumn
from hushrec.data.ratings import Ratings, without_repeats
from hushrec.data.scale import Scale
from hushrec.privacy.reports import MOST_MECHANISMS
from hushrec.web.service.store import schema
from hushrec.web.service.store.database import Database, Refusal, Write

Row = dict[str, Any]
_TYPES = {"shopper": pl.String, "item": pl.String, "value": pl.Float64, "mechanism": pl.String, "revision": pl.Int64}
_ROWS_PER_FETCH = 100_000


def add_ratings(database: Database, rows: Sequence[Row]) -> None:
    """The latest counts, and a rating replaces a report."""
    table = schema.ratings
    with database.write(len(rows), "data_revision") as write:
        insert = write.insert(table)
        new = insert.excluded
        replacing = insert.on_conflict_do_update(
            index_elements=table.primary_key,
            set_={"value": new.value, "mechanism": None, "time": new.time, "revision": new.revision},
            where=table.c.mechanism.is_not(None) | (table.c.time <= new.time),
        )
        _add(database, write, replacing, rows)


def add_reports(database: Database, rows: Sequence[Row]) -> None:
    """The first counts, so that nobody can collect several draws to average."""
    with database.write(len(rows), "data_revision") as write:
        names = [{"name": name} for name in {row["mechanism"] for row in rows}]
        write.connection.execute(write.insert(schema.mechanisms).on_conflict_do_nothing(), names)
        if len(write.connection.execute(schema.mechanisms.select()).all()) > MOST_MECHANISMS:
            raise Refusal(409, f"The service holds its limit of {MOST_MECHANISMS} mechanisms. Use one of those.")
        _add(database, write, write.insert(schema.ratings).on_conflict_do_nothing(), rows)


def add_events(database: Database, rows: Sequence[Row]) -> None:
    """The strongest counts."""
    table = schema.events
    with database.write(len(rows), "data_revision") as write:
        insert = write.insert(table)
        stronger = insert.on_conflict_do_update(
            index_elements=table.primary_key,
            set_={"value": insert.excluded.value},
            where=table.c.value < insert.excluded.value,
        )
        _add(database, write, stronger, rows)


def _add(database: Database, write: Write, statement: sql.Insert, rows: Sequence[Row]) -> None:
    write.connection.execute(statement, [row | {"revision": write.revision} for row in rows])
    _mark_changed(database, write, {row["shopper"] for row in rows})


def _mark_changed(database: Database, write: Write, users: set[str]) -> None:
    write.upsert(schema.changes, [{"digest": database.digest(user), "revision": write.revision} for user in users])


def erase(database: Database, user: str) -> None:
    with database.write(1, "data_revision") as write:
        deletions = [table.delete().where(table.c.shopper == user) for table in (schema.ratings, schema.events)]
        if sum(write.connection.execute(deletion).rowcount for deletion in deletions):
            write.set_state(erasure_revision=write.revision)
            _mark_changed(database, write, {user})
    database.scrub()


def rows_of(database: Database, table: sql.Table, user: str) -> Sequence[Any]:
    return database.read(table.select().where(table.c.shopper == user).order_by(table.c.item))


def load(database: Database, table: sql.Table, scale: Scale, user: str | None = None) -> Ratings:
    """One shopper's rows, or everyone's. Their `stamps` are the revisions that wrote them."""
    types = {name: kind for name, kind in _TYPES.items() if name in table.c}
    query = sql.select(*(table.c[name] for name in types))
    query = query.execution_options(yield_per=_ROWS_PER_FETCH) if user is None else query.where(table.c.shopper == user)
    with database.engine.connect() as connection:
        parts = [
            pl.DataFrame(dict(zip(types, zip(*rows, strict=True), strict=True)), types)
            for rows in connection.execute(query).partitions(_ROWS_PER_FETCH)
        ]
    scale = STRENGTH if table is schema.events else scale
    if not parts:
        return Ratings.none(scale)
    frame = pl.concat(parts)
    has_reports = "mechanism" in types and frame["mechanism"].null_count() < len(frame)
    users, items = IdColumn.of(frame["shopper"]), IdColumn.of(frame["item"])
    mechanisms = IdColumn.of(frame["mechanism"]) if has_reports else None
    return without_repeats(Ratings(users, items, frame["value"].to_numpy(), scale, frame["revision"], mechanisms))


def counts(database: Database) -> dict[str, Any]:
    ratings, events, count = schema.ratings, schema.events, sql.func.count()
    reports = dict(database.read(sql.select(ratings.c.mechanism, count).group_by(ratings.c.mechanism)))
    shoppers = sql.union(sql.select(ratings.c.shopper), sql.select(events.c.shopper)).subquery()
    totals = {"shoppers": shoppers, "events": events, "items": schema.items}
    return {
        **{name: database.read(sql.select(count).select_from(rows))[0][0] for name, rows in totals.items()},
        "ratings": reports.pop(None, 0),
        "reports": reports,
    }
