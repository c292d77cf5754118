"""Purchases and clicks. In memory they are Ratings from 0 to 1, each saying how strong a sign of interest it is."""

import logging

import numpy as np
import polars as pl

from hushrec.arrays import Mask
from hushrec.data.columns import ColumnsLike, Shape, simplify
from hushrec.data.ids import IdColumn
from hushrec.data.ratings import Ratings, rows_text
from hushrec.data.reading import Source, read_table
from hushrec.data.scale import Scale
from hushrec.data.table import Table
from hushrec.errors import quote_some

log = logging.getLogger(__name__)

EVENTS = Shape(
    ("user", "item"),
    (),
    ("type", "time"),
    also={"type": "event eventtype eventname action kind behavior", "user": "visitorid"},
    fix="--event-columns {role}=NAME",
)
STRENGTH = Scale(0, 1, 0.25)
_KINDS = {
    1.0: "purchase purchased buy bought order ordered transaction checkout sale",
    0.5: "cart addtocart basket wishlist addtowishlist like fav favorite favourite save",
    0.25: "click clicked view viewed pageview pv viewitem detail",
    0.0: "impression removefromcart return refund cancel dislike",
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
    table = read_table(source, EVENTS.choosing(columns))
    return events_from(table, table.ids("user"), table.ids("item"))


def events_from(table: Table, users: IdColumn, items: IdColumn, wanted: Mask | bool = True) -> Ratings:
    strengths = np.ones(len(table))
    if "type" in table.roles:
        kinds = table.ids("type")
        if unknown := [kind for kind in kinds.ids if simplify(kind) not in _STRENGTHS]:
            log.warning("%s: events of an unknown type count as clicks: %s.", table.name, quote_some(unknown))
        strengths = np.array([*map(strength_of, kinds.ids), strength_of(None)])[kinds.codes]
    if incomplete := int(((users.codes < 0) != (items.codes < 0)).sum()):
        log.warning("%s: skipped %s with no user or no item.", table.name, rows_text(incomplete))
    rows = Ratings(users, items, strengths, STRENGTH, table.column("time") if "time" in table.roles else None)
    events = strongest(rows.take((users.codes >= 0) & (items.codes >= 0) & (strengths > 0) & wanted))
    log.info("%s: read events for %s pairs of user and item.", table.name, f"{len(events):,}")
    return events


def strongest(events: Ratings) -> Ratings:
    keys = events.keys_in(events)
    order = (
        pl.DataFrame({"key": keys, "strength": -events.values})
        .select(pl.arg_sort_by("key", "strength", maintain_order=True))
        .to_series()
        .to_numpy()
    )
    return events.take(order[np.diff(keys[order], prepend=-1) != 0])
