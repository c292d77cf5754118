"""Purchases and clicks. In memory they are Ratings from 0 to 1, each saying how strong a sign of interest it is."""

import logging
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from hushrec.arrays import Mask
from hushrec.data import times
from hushrec.data.columns import ColumnsLike, Shape, simplify
from hushrec.data.ids import IdColumn
from hushrec.data.ratings import Ratings, rows_text, stacked
from hushrec.data.reading import Source, read_table, tables_in
from hushrec.data.scale import Scale
from hushrec.data.table import Table
from hushrec.errors import HushrecError, quote_some

log = logging.getLogger(__name__)

EVENTS = Shape(
    ("user", "item"),
    (),
    ("type", "time"),
    also={
        "type": "event eventtype eventname eventaction action actiontype kind behavior behaviour behaviortype "
        "interaction interactiontype activity activitytype",
        "user": "visitorid",
    },
    fix="--event-columns {role}=NAME",
)
STRENGTH = Scale(0, 1, 0.25)
_KINDS = {
    1.0: "purchase purchased buy bought order ordered ordercompleted placedorder transaction checkout "
    "checkoutcompleted sale",
    0.5: "cart addtocart addedtocart productadded basket wishlist addtowishlist like fav favorite favourite save",
    0.25: "click clicked view viewed pageview pv viewitem productviewed productclicked detail",
    0.0: "impression removefromcart productremoved return returned refund refunded orderrefunded cancel cancelled "
    "canceled ordercancelled dislike",
}
_STRENGTHS = {kind: strength for strength, kinds in _KINDS.items() for kind in kinds.split()}
TYPE_OF_STRENGTH = {strength: kinds.split()[0] for strength, kinds in _KINDS.items()}


def strength_of(kind: str | None) -> float:
    """An event with no type is a purchase, and one of an unknown type a click."""
    return _STRENGTHS.get(simplify(kind), 0.25) if kind else 1.0


def read_events(source: Source, *, columns: ColumnsLike = None) -> Ratings:
    """Read `user,item[,type][,time]`. A pair keeps its strongest event."""
    if isinstance(source, Ratings):
        return source
    tables = (read_table(part, EVENTS.choosing(columns)) for part in tables_in(source))
    return merge_events([events_from(table, table.ids("user"), table.ids("item")) for table in tables])


def merge_events(parts: Sequence[Ratings]) -> Ratings:
    return parts[0] if len(parts) == 1 else strongest(stacked(parts))


def events_from(
    table: Table, users: IdColumn, items: IdColumn, wanted: Mask | bool = True, *, orders: bool = False
) -> Ratings:
    strengths = np.ones(len(table))
    if "type" in table.roles:
        kinds = table.ids("type")
        if unknown := [kind for kind in kinds.ids if simplify(kind) not in _STRENGTHS]:
            log.warning("%s: events of an unknown type count as clicks: %s.", table.name, quote_some(unknown))
        # Among typed rows, a blank is a type that is not known.
        strengths = np.array([*map(strength_of, kinds.ids), strength_of("?" if len(kinds.ids) else None)])[kinds.codes]
    elif len(table.header) > len(table.roles) and not orders:
        log.warning("%s has no type column, so every row counts as a purchase. --event-columns names one.", table.name)
    if incomplete := int(((users.codes < 0) != (items.codes < 0)).sum()):
        log.warning("%s: skipped %s with no user or no item.", table.name, rows_text(incomplete))
    rows = Ratings(
        users, items, strengths, STRENGTH, table.column("time") if "time" in table.roles and not orders else None
    )
    events = strongest(rows.take((users.codes >= 0) & (items.codes >= 0) & (strengths > 0) & wanted))
    log.info("%s: read events for %s pairs of user and item.", table.name, f"{len(events):,}")
    return events


def strongest(events: Ratings) -> Ratings:
    """Each pair's strongest event, and of several the earliest."""
    keys = events.keys_in(events)
    rows = pl.DataFrame({"key": keys, "weakness": -events.values})
    if events.stamps is not None and len(tied := rows.is_duplicated().arg_true().to_numpy()):
        clock = np.zeros(len(rows))
        with suppress(HushrecError):  # only a split by time needs them, and it says what is wrong
            clock[tied] = times.readings(events.stamps.gather(tied), lambda row, problem: HushrecError(problem))[0]
        rows = rows.with_columns(clock=clock)
    order = rows.select(pl.arg_sort_by(rows.columns, maintain_order=True)).to_series().to_numpy()
    return events.take(order[np.diff(keys[order], prepend=-1) != 0])
