"""Ratings as a sparse matrix, row by row."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hushrec.arrays import Array, Codes, Floats
from hushrec.models.threads import kernel


@dataclass(frozen=True)
class Rows:
    """Row r has `columns[starts[r]:starts[r + 1]]`, with the `values` at the same places."""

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

    def stacked(self, below: "Rows") -> "Rows":
        starts = np.concatenate([self.starts, self.starts[-1] + below.starts[1:]])
        return Rows(starts, np.append(self.columns, below.columns), np.append(self.values, below.values), self.width)

    def kept(self, entries: Array) -> "Rows":
        return Rows.from_sorted(
            self.owners[entries], self.columns[entries], self.values[entries], (len(self), self.width)
        )

    def scaled(self, rows: Array | None = None, columns: Array | None = None) -> "Rows":
        """Each entry times a number for its row and one for its column."""
        values = self.values if rows is None else self.values * np.repeat(rows.astype(np.float32), self.counts)
        return replace(self, values=values if columns is None else values * columns.astype(np.float32)[self.columns])

    def history(self, events: "Rows | None") -> "Rows":
        """All that each user has picked, and how strongly. A rating, whatever its value, counts as a purchase."""
        rated = replace(self, values=np.ones_like(self.values))
        if events is None:
            return rated
        keys = np.concatenate([rows.owners * np.int64(self.width) + rows.columns for rows in (rated, events)])
        keys, first = np.unique(keys, return_index=True)
        values = np.append(rated.values, events.values)[first]
        return Rows.from_sorted(keys // self.width, keys % self.width, values, (len(self), self.width))

    def sums(self, entries: Array) -> Array:
        """Add up one number per entry within each row."""
        sums = np.zeros(len(self))
        filled = self.counts > 0
        sums[filled] = np.add.reduceat(entries, self.starts[:-1][filled], dtype=np.float64)
        return sums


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
