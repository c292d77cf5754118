"""Shoppers' ratings, reports and events. Each write can be repeated without changing the result."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sql

from hushrec.data.events import STRENGTH
from hushrec.data.ids import IdColumn
from hushrec.data.ratings import Ratings, stacked, without_repeats
from hushrec.data.scale import Scale
from hushrec.privacy.reports import MOST_MECHANISMS
from hushrec.web.service.store import schema
from hushrec.web.service.store.database import Database, Insert, OnConflict, Refusal, Write, keep_first, replace_if

Row = dict[str, Any]
_ROWS_PER_FETCH = 100_000
_RATINGS, _EVENTS, _CHANGES = schema.ratings.c, schema.events.c, schema.changes.c
_EVERYONE = {
    schema.ratings: sql.select(_RATINGS.shopper, _RATINGS.item, _RATINGS.value, _RATINGS.revision, _RATINGS.mechanism),
    schema.events: sql.select(_EVENTS.shopper, _EVENTS.item, _EVENTS.value, _EVENTS.revision, sql.null()),
}
_ONE = {table: query.where(table.c.shopper == sql.bindparam("user")) for table, query in _EVERYONE.items()}
_CHANGED = sql.select(_CHANGES.digest, _CHANGES.revision).where(
    _CHANGES.digest.in_(sql.bindparam("digests", expanding=True)), _CHANGES.revision > sql.bindparam("since")
)


def _keep_latest(insert: Insert) -> Insert:
    return replace_if(insert, _RATINGS.mechanism.is_not(None) | (_RATINGS.time <= insert.excluded.time))


def _keep_strongest(insert: Insert) -> Insert:
    return replace_if(insert, _EVENTS.value < insert.excluded.value)


def add_ratings(database: Database, rows: Sequence[Row]) -> None:
    """The latest counts, and a rating replaces a report."""
    _add(database, schema.ratings, rows, _keep_latest)


def add_reports(database: Database, rows: Sequence[Row]) -> None:
    """The first counts, so that nobody can collect several draws to average."""
    if names := {row["mechanism"] for row in rows} - {row.name for row in database.read(schema.mechanisms.select())}:
        with database.write() as write:
            write.insert(schema.mechanisms, [{"name": name} for name in names], keep_first)
            if len(write.connection.execute(schema.mechanisms.select()).all()) > MOST_MECHANISMS:
                raise Refusal(409, f"The service holds its limit of {MOST_MECHANISMS} mechanisms. Use one of those.")
    _add(database, schema.ratings, rows, keep_first)


def add_events(database: Database, rows: Sequence[Row]) -> None:
    _add(database, schema.events, rows, _keep_strongest)


def _add(database: Database, table: sql.Table, rows: Sequence[Row], on_conflict: OnConflict) -> None:
    with database.write(len(rows), "data_revision") as write:
        write.insert(table, [row | {"revision": write.revision} for row in rows], on_conflict)
        _mark_changed(database, write, {row["shopper"] for row in rows})


def _mark_changed(database: Database, write: Write, users: set[str]) -> None:
    rows = [{"digest": database.digest(user), "revision": write.revision} for user in users]
    write.insert(schema.changes, rows, replace_if)


def changed_since(database: Database, revision: int, users: Sequence[str]) -> dict[str, int]:
    """Those whose rows are newer, and the revision of their last change."""
    by_digest = {database.digest(user): user for user in users}
    return {by_digest[digest]: at for digest, at in database.read(_CHANGED, digests=list(by_digest), since=revision)}


def erase(database: Database, user: str) -> None:
    with database.write(1) as write:
        deletions = [table.delete().where(table.c.shopper == user) for table in (schema.ratings, schema.events)]
        if sum(write.connection.execute(deletion).rowcount for deletion in deletions):
            write.set_state(erasure_revision=write.revision, data_revision=write.revision)
            _mark_changed(database, write, {user})
    database.scrub()


def rows_of(database: Database, table: sql.Table, user: str) -> Sequence[Any]:
    return database.read(table.select().where(table.c.shopper == user).order_by(table.c.item))


def load(database: Database, table: sql.Table, scale: Scale, user: str | None = None) -> Ratings:
    """One shopper's rows, or everyone's. Their `stamps` are the revisions that wrote them."""
    scale = STRENGTH if table is schema.events else scale
    if user is not None:
        parts = [_as_ratings(rows, scale)] if (rows := database.read(_ONE[table], user=user)) else []
    else:
        with database.engine.connect() as connection:
            result = connection.execute(_EVERYONE[table].execution_options(yield_per=_ROWS_PER_FETCH))
            parts = [_as_ratings(rows, scale) for rows in result.partitions()]
    return without_repeats(stacked(parts)) if parts else Ratings.none(scale)


def _as_ratings(rows: Sequence[Any], scale: Scale) -> Ratings:
    users, items, values, revisions, mechanisms = zip(*rows, strict=True)
    named = IdColumn.from_names(mechanisms) if any(mechanisms) else None
    stamps = pl.Series(np.array(revisions))
    return Ratings(IdColumn.from_names(users), IdColumn.from_names(items), np.array(values), scale, stamps, named)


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
