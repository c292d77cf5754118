"""Ratings in memory, and how tables become them."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from hushrec.arrays import UNKNOWN, Array, Doubles, Mask
from hushrec.data import times
from hushrec.data.columns import ColumnsLike, Shape
from hushrec.data.ids import IdColumn, Ids
from hushrec.data.reading import Source, read_table
from hushrec.data.scale import Scale, ScaleLike
from hushrec.data.table import Table
from hushrec.errors import HushrecError

log = logging.getLogger(__name__)

RATINGS = Shape(("user", "item", "rating"), ("time",), ("mechanism", "report"), also={"rating": "report"})


@dataclass(frozen=True, repr=False)
class Ratings:
    """At most one rating per user and item, sorted by user and then item, so the order of a file never matters."""

    users: IdColumn
    items: IdColumn
    values: Doubles
    scale: Scale
    stamps: pl.Series | None = None
    """The time cells as they were written."""
    mechanisms: IdColumn | None = None
    """For a row that is a locally private report rather than a rating, the name of its mechanism."""

    @classmethod
    def none(cls, scale: Scale) -> "Ratings":
        nobody = IdColumn(Ids([]), np.zeros(0, np.int32))
        return cls(nobody, nobody, np.zeros(0), scale)

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        kind = "ratings" if self.mechanisms is None else "ratings and reports" if self.clear.any() else "reports"
        return f"{len(self):,} {kind} by {len(self.users.ids):,} users of {len(self.items.ids):,} items, {self.scale}"

    @property
    def clear(self) -> Mask:
        """Which rows are true ratings."""
        return np.ones(len(self), bool) if self.mechanisms is None else self.mechanisms.codes < 0

    def take(self, rows: Array) -> "Ratings":
        """The rows of a mask, or at some positions."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        stamps = None if self.stamps is None else self.stamps.gather(rows)
        users, items = self.users.take(rows).compacted(), self.items.take(rows).compacted()
        mechanisms = None if self.mechanisms is None else self.mechanisms.take(rows)
        return Ratings(users, items, self.values[rows], self.scale, stamps, mechanisms)

    def keys_in(self, other: "Ratings") -> Array:
        """A number for each row's user and item, rising with the rows of `other`, or -1 if it lacks either."""
        users, items = self.users.codes_in(other.users.ids), self.items.codes_in(other.items.ids)
        return np.where((users >= 0) & (items >= 0), users * np.int64(len(other.items.ids)) + items, -1)

    def places_in(self, other: "Ratings") -> Array:
        """The row of `other` that has each row's user and item, or -1."""
        theirs, mine = np.append(other.keys_in(other), np.iinfo(np.int64).max), self.keys_in(other)
        places = np.searchsorted(theirs, mine)
        return np.where(theirs[places] == mine, places, -1)

    def times(self) -> Doubles:
        """Seconds since 1970, NaN where there is none."""
        if self.stamps is None:
            raise HushrecError("The ratings have no time column. Add one, or name it with --columns time=NAME.")
        options = times.readings(self.stamps, _error_in_time_column)
        if len(options) > 1 and not np.array_equal(
            options[0].argsort(kind="stable"), options[1].argsort(kind="stable")
        ):
            raise times.ambiguity("The time column")
        return options[0]

    def to_frame(self) -> pl.DataFrame:
        frame = pl.DataFrame({"user": self.users.text(), "item": self.items.text(), "rating": self.values})
        if self.mechanisms is not None:
            return frame.rename({"rating": "report"}).with_columns(mechanism=self.mechanisms.text())
        return frame if self.stamps is None else frame.with_columns(time=self.stamps)


def read_true_ratings(
    source: Source,
    scale: ScaleLike = None,
    *,
    step: float | None = None,
    columns: ColumnsLike = None,
    reports: bool = False,
) -> Ratings:
    """Read true ratings from a file or a data frame. Ratings pass through, and may hold `reports` if so allowed."""
    if not isinstance(source, Ratings):
        declared = Scale.of(scale, step)
        return ratings_from(read_table(source, RATINGS.choosing(columns)), declared)
    if source.mechanisms is not None and not reports:
        raise _not_ratings("The input")
    if scale is not None and Scale.of(scale).bounds != source.scale.bounds:
        raise HushrecError(
            f"The input is on the scale {source.scale}, not {Scale.of(scale)}. Use one scale throughout."
        )
    return source if step is None else replace(source, scale=Scale.of(source.scale, step))


def _not_ratings(name: str) -> HushrecError:
    return HushrecError(f"{name} holds reports, which already have noise. This needs the true ratings.")


def ratings_from(table: Table, scale: Scale, *, keep_times: bool = True) -> Ratings:
    """Times settle repeats even if they are not kept."""
    rows, blank = rating_rows(table, scale, table.ids("user"), table.ids("item"))
    return usable_ratings(table, rows, blank, keep_times=keep_times)


def rating_rows(table: Table, scale: Scale, users: IdColumn, items: IdColumn) -> tuple[Ratings, Mask]:
    """One checked row for each of the table's, and where its rating is blank."""
    if table.filled("mechanism"):
        raise _not_ratings(table.name)
    if table.roles["rating"] == table.roles.get("report") and len(table):
        raise HushrecError(f"{table.name} has reports but no mechanism column. Use reports as perturb wrote them.")
    values, blank = table.ratings("rating", scale, among=(users.codes >= 0) & (items.codes >= 0))
    stamps = table.column("time") if "time" in table.roles else None
    return Ratings(users, items, values, scale, stamps), blank


def usable_ratings(
    table: Table, rows: Ratings, blank: Mask, wanted: Mask | bool = True, *, keep_times: bool = True
) -> Ratings:
    """From one row for each of the table's: skip the incomplete ones, settle repeats, and say what was done."""
    has_user, has_item = rows.users.codes >= 0, rows.items.codes >= 0
    for skipped, lacking in (
        (blank & (has_user | has_item), "rating"),
        (~blank & ~has_user, "user"),
        (~blank & has_user & ~has_item, "item"),
    ):
        if count := int(skipped.sum()):
            first = table.locate(int(skipped.argmax()))
            log.warning("%s: skipped %s with no %s (the first is on %s).", table.name, rows_text(count), lacking, first)

    usable = np.flatnonzero(~blank & has_user & has_item & wanted)
    order = _latest(rows, usable, lambda row, problem: table.error(row, "time", problem), table.name)
    ratings = (rows if keep_times else replace(rows, stamps=None)).take(order)
    if repeats := len(usable) - len(ratings):
        winner = "last row, as there is no time column," if rows.stamps is None else "latest"
        log.warning(
            "%s: dropped %s that repeat a user and item; the %s counts.", table.name, rows_text(repeats), winner
        )
    log.info("%s: read %s.", table.name, ratings)
    return ratings


def rows_text(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def _error_in_time_column(row: int, problem: str) -> HushrecError:
    return HushrecError(f"The time column: {problem}")


def without_repeats(rows: Ratings) -> Ratings:
    return rows.take(_latest(rows, np.arange(len(rows))))


def _latest(
    rows: Ratings,
    usable: Array,
    fail: Callable[[int, str], HushrecError] = _error_in_time_column,
    where: str = "The time column",
) -> Array:
    """The usable rows in order, and of each pair the latest: by time, then by position. A rating beats a report."""
    keys = rows.users.codes * np.int64(len(rows.items.ids))
    keys += rows.items.codes
    keys, order = keys if len(usable) == len(keys) else keys[usable], usable
    if (keys[1:] < keys[:-1]).any():
        keys, order = _sorted_together(keys, usable)
    same_as_next = keys[:-1] == keys[1:]
    if not same_as_next.any():
        return order

    is_last = np.append(~same_as_next, True)
    repeated = np.flatnonzero(~is_last | np.append(False, same_as_next))
    rivals = order[repeated]
    clocks = [np.zeros(len(rivals))]
    if rows.stamps is not None:
        clocks = _clocks(rows.stamps, usable, rivals, fail)
    winners = [
        rivals[np.lexsort((rivals, clock, rows.clear[rivals], keys[repeated]))][is_last[repeated]] for clock in clocks
    ]
    if not np.array_equal(rows.values[winners[0]], rows.values[winners[-1]]):
        raise times.ambiguity(where)
    order = order.copy()
    order[repeated[is_last[repeated]]] = winners[0]
    return np.asarray(order[is_last])


def _sorted_together(keys: Array, rows: Array) -> tuple[Array, Array]:
    """Packed into one number where they fit, as a plain sort is several times as fast as an indirect one."""
    bits = int(rows[-1]).bit_length()
    if int(keys.max()).bit_length() + bits > 63:
        places = np.argsort(keys)
        return keys[places], rows[places]
    packed = keys << bits
    packed |= rows
    packed.sort()
    return packed >> bits, packed & ((1 << bits) - 1)


def _clocks(stamps: pl.Series, usable: Array, rivals: Array, fail: Callable[[int, str], HushrecError]) -> list[Doubles]:
    """The rivals' times. The other rows are parsed only if they can settle whether days or months come first."""
    options = times.readings(stamps.gather(rivals), lambda row, problem: fail(int(rivals[row]), problem))
    if len(options) > 1:
        everything = times.readings(stamps.gather(usable), lambda row, problem: fail(int(usable[row]), problem))
        options = [option[np.searchsorted(usable, rivals)] for option in everything]
    return [np.nan_to_num(option, nan=-np.inf) for option in options]


def merge(parts: Sequence[Ratings]) -> Ratings:
    """Several files as one. A repeat is settled by time if every file has times, and otherwise by the later file."""
    if len(parts) == 1:
        return parts[0]
    rows = stacked(parts)
    merged = without_repeats(rows)
    if repeats := len(rows) - len(merged):
        log.warning("Dropped %s that repeat a user and item of another file; the latest counts.", rows_text(repeats))
    return merged


def stacked(parts: Sequence[Ratings]) -> Ratings:
    """All the rows, unsorted and with any repeats."""
    if len(parts) == 1:
        return parts[0]
    stamps = [part.stamps for part in parts if part.stamps is not None]
    if len({column.dtype for column in stamps}) > 1:
        stamps = [column.cast(pl.String) for column in stamps]
    return Ratings(
        stack_ids([part.users for part in parts]),
        stack_ids([part.items for part in parts]),
        np.concatenate([part.values for part in parts]),
        parts[0].scale,
        pl.concat(stamps) if len(stamps) == len(parts) else None,
        stack_ids([_mechanisms(part) for part in parts]) if any(part.mechanisms for part in parts) else None,
    )


def _mechanisms(ratings: Ratings) -> IdColumn:
    return ratings.mechanisms or IdColumn(Ids([]), np.full(len(ratings), UNKNOWN, np.int32))


def stack_ids(columns: Sequence[IdColumn]) -> IdColumn:
    ids = Ids.of(name for column in columns for name in column.ids)
    return IdColumn(ids, np.concatenate([column.codes_in(ids) for column in columns]))
