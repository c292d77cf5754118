"""Ratings as a sparse matrix, row by row."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from hushrec.arrays import Array, Codes, Floats
from hushrec.models.threads import inlined, kernel


@dataclass(frozen=True)
class PerRow:
    """An argument with something for each row. Work on a block of rows gets that block's share."""

    values: Any


def _whole(arguments: tuple[Any, ...]) -> list[Any]:
    return [argument.values if isinstance(argument, PerRow) else argument for argument in arguments]


def joined(parts: list[Any]) -> Any:
    """Arrays, or tuples of arrays, one below the other."""
    if len(parts) == 1:
        return parts[0]
    return (
        tuple(map(np.concatenate, zip(*parts, strict=True))) if isinstance(parts[0], tuple) else np.concatenate(parts)
    )


@dataclass(frozen=True)
class Rows:
    """Row r has `columns[starts[r]:starts[r + 1]]`, with the `values` at the same places.

    On a cluster the entries lie in blocks of rows on the workers. Code that must run there too reaches them only
    through `each`, `total`, `mapped`, `stacked`, `with_gram` and `transposed`, and the methods built on those.
    """

    starts: Array
    columns: Codes
    values: Floats
    width: int

    @classmethod
    def from_sorted(cls, rows: Array, columns: Array, values: Array, shape: tuple[int, int]) -> "Rows":
        starts = np.searchsorted(rows, np.arange(shape[0] + 1, dtype=rows.dtype))
        return cls(starts, np.ascontiguousarray(columns, np.int32), np.ascontiguousarray(values, np.float32), shape[1])

    @classmethod
    def empty(cls, rows: int, width: int) -> "Rows":
        return cls(np.zeros(rows + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32), width)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def counts(self) -> Array:
        return np.diff(self.starts)

    @cached_property
    def owners(self) -> Codes:
        """The row of each entry."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.counts)

    @cached_property
    def transposed(self) -> "Rows":
        starts = np.zeros(self.width + 1, np.int64)
        columns, values = np.empty_like(self.columns), np.empty_like(self.values)
        _transpose(self.starts, self.columns, self.values, starts, columns, values)
        return Rows(starts, columns, values, len(self))

    @property
    def size(self) -> int:
        return int(self.starts[-1])

    @property
    def numbers(self) -> PerRow:
        """Tells a block the range of its rows."""
        return PerRow(range(len(self)))

    def each(self, work: Callable[..., Any], *arguments: Any) -> list[Any]:
        """`work(block, *arguments)` for each block. An argument that is a matrix with the same rows is cut alike."""
        return [work(self, *_whole(arguments))]

    def mapped(self, work: Callable[..., "Rows"], *arguments: Any) -> "Rows":
        """The matrix whose blocks `work` makes from these."""
        return work(self, *_whole(arguments))

    def with_gram(self, work: Callable[..., tuple[Array, ...]], extra: "Rows", *arguments: Any) -> tuple[Array, ...]:
        """`work(rows, extra, *arguments)` makes arrays whose row i rests on row i of `rows.T @ rows + extra` alone."""
        return work(self, extra, *arguments)

    def gathered(self, work: Callable[..., Any], *arguments: Any) -> Any:
        return joined(self.each(work, *arguments))

    def total(self, work: Callable[..., Any], *arguments: Any) -> Any:
        return reduce(operator.add, self.each(work, *arguments))

    @cached_property
    def gathered_columns(self) -> Codes:
        return np.asarray(self.gathered(lambda block: block.columns))

    @cached_property
    def column_counts(self) -> Array:
        return np.asarray(self.total(lambda block: np.bincount(block.columns, minlength=block.width)))

    def column_sums(self, power: int = 1) -> Array:
        return np.asarray(self.total(lambda block: np.bincount(block.columns, block.values**power, block.width)))

    def row_sums(self, power: int = 1) -> Array:
        return np.asarray(self.gathered(lambda block: block.sums(block.values**power)))

    def stacked(self, below: "Rows") -> "Rows":
        starts = np.concatenate([self.starts, self.starts[-1] + below.starts[1:]])
        return Rows(starts, np.append(self.columns, below.columns), np.append(self.values, below.values), self.width)

    def holding(self, values: Array) -> "Rows":
        """The same entries with other values."""
        return replace(self, values=np.asarray(values, np.float32))

    def kept(self, entries: Array) -> "Rows":
        starts = self.starts - np.searchsorted(np.flatnonzero(~entries), self.starts)
        return Rows(starts, self.columns[entries], self.values[entries], self.width)

    def lots(self, numbers: range, key: int) -> Floats:
        """A uniform number for each entry. It is a hash of the entry's place, so it is the same in any block."""
        lots = np.empty(self.size, np.float32)
        _draw_lots(self.starts, self.columns, numbers.start, key, lots)
        return lots

    def sampled(self, chances: Array, key: int, *, rest: bool = False) -> "Rows":
        """Each entry with its row's chance, or else the `rest` of them."""

        def sample(block: Rows, numbers: range, own: Array) -> Rows:
            return block.kept((block.lots(numbers, key) < np.repeat(own.astype(np.float32), block.counts)) != rest)

        return self.mapped(sample, self.numbers, PerRow(chances))

    def scaled(self, rows: Array | None = None, columns: Array | None = None) -> "Rows":
        """Each entry times a number for its row and one for its column."""
        return self.mapped(_scaled, rows if rows is None else PerRow(rows), columns)

    def history(self, events: "Rows | None") -> "Rows":
        """All that each user has picked, and how strongly. A rating, whatever its value, counts as a purchase."""
        return self.mapped(_history, events)

    def sums(self, entries: Array) -> Array:
        """Add up one number per entry within each row."""
        sums = np.zeros(len(self))
        filled = self.counts > 0
        sums[filled] = np.add.reduceat(entries, self.starts[:-1][filled], dtype=np.float64)
        return sums


def _scaled(block: Rows, rows: Array | None, columns: Array | None) -> Rows:
    values = block.values if rows is None else block.values * np.repeat(rows.astype(np.float32), block.counts)
    return block.holding(values if columns is None else values * columns.astype(np.float32)[block.columns])


def _history(ratings: Rows, events: Rows | None) -> Rows:
    rated, width = ratings.holding(np.ones_like(ratings.values)), ratings.width
    if events is None:
        return rated
    keys = np.concatenate([rows.owners * np.int64(width) + rows.columns for rows in (rated, events)])
    keys, first = np.unique(keys, return_index=True)
    return Rows.from_sorted(
        keys // width, keys % width, np.append(rated.values, events.values)[first], (len(rated), width)
    )


@inlined
def scrambled(number: np.uint64) -> np.uint64:
    """Its top bits pass for random ones."""
    number *= np.uint64(0x9E3779B97F4A7C15)
    return (number ^ (number >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)


@kernel
def _draw_lots(starts: Array, columns: Codes, first_row: int, key: int, lots: Floats) -> None:
    for row in range(len(starts) - 1):
        own = scrambled(np.uint64(first_row + row + key))
        for entry in range(starts[row], starts[row + 1]):
            lots[entry] = (scrambled(own ^ np.uint64(columns[entry])) >> np.uint64(40)) / 2**24


@kernel
def _transpose(starts: Array, columns: Codes, values: Floats, new_starts: Array, rows: Codes, moved: Floats) -> None:
    for column in columns:
        new_starts[column + 1] += 1
    for column in range(1, len(new_starts)):
        new_starts[column] += new_starts[column - 1]
    cursors = new_starts.copy()
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            place = cursors[columns[entry]]
            cursors[columns[entry]] = place + 1
            rows[place] = row
            moved[place] = values[entry]
