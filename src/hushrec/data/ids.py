"""Ids are text. This is where they are tidied, and numbered."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hushrec.arrays import UNKNOWN, Array, Codes
from hushrec.errors import HushrecError, quote

IdsLike = str | int | Iterable[Any]

FORMULA = r"'*[=+\-@\t\r]"
"""The start of a cell that a spreadsheet would run, or of one that would look guarded already."""
_GUARDED = re.compile("'" + FORMULA)
_MAY_NEED_CLEANING = r"^[ ']| $|[^ -~]"
_EXACT_FLOATS = 2**53


def clean_id(value: object) -> str:
    """The text of an id, without padding and with accents composed. A missing id is empty."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip())
    if isinstance(value, float | np.floating):
        if value != value:
            return ""
        if abs(float(value)) >= _EXACT_FLOATS:
            raise HushrecError(f"The id {quote(value)} is a float that has lost digits. Pass ids as text or integers.")
        return str(int(value) if value.is_integer() else value)
    return "" if value is None else str(value)


def unguard(cell: str) -> str:
    """Undo the apostrophe that keeps a spreadsheet from running a cell."""
    return cell[1:] if _GUARDED.match(cell) else cell


class Ids:
    """Distinct ids in sorted order. An id's code is its position."""

    def __init__(self, names: list[str]) -> None:
        self.names = names

    @classmethod
    def of(cls, names: Iterable[str]) -> "Ids":
        return cls(sorted(dict.fromkeys(names)))

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return dict(zip(self.names, range(len(self.names)), strict=True))

    @cached_property
    def _series(self) -> pl.Series:
        return pl.Series([*self.names, ""], dtype=pl.String)

    def find(self, names: Iterable[str]) -> Codes:
        """The code of each clean id, or UNKNOWN."""
        codes = self._codes
        return np.array([codes.get(name, UNKNOWN) for name in names], np.int32)

    def text(self, codes: Array) -> pl.Series:
        return self._series.gather(codes)

    def pick(self, codes: Array) -> list[str]:
        return [self.names[code] for code in codes.tolist()]


class IdColumn:
    """A column of ids: the distinct ones, and a code per row that is UNKNOWN where the cell is blank."""

    def __init__(self, ids: Ids, codes: Codes) -> None:
        self.ids, self.codes = ids, codes

    @classmethod
    def from_names(cls, names: Sequence[str]) -> "IdColumn":
        ids = Ids.of(filter(None, names))
        return cls(ids, ids.find(names))

    @classmethod
    def of(cls, values: "IdsLike | IdColumn", *, guarded: bool = False) -> "IdColumn":
        """From one id, a list, an array or a series. Long columns are cleaned once per distinct value."""
        if isinstance(values, IdColumn):
            return values
        if not isinstance(values, Iterable) or isinstance(values, str):
            values = [values]
        if hasattr(values, "columns"):
            raise HushrecError("Ids are one id, a list or a column, not a whole frame. Pass its column.")
        if hasattr(values, "to_pylist"):
            values = pl.Series(values)
        elif hasattr(values, "isna"):
            values = from_pandas(values)
        elif isinstance(values, np.ndarray):
            values = pl.Series(values) if values.dtype.kind in "iuf" else values.tolist()
        if not isinstance(values, pl.Series):
            listed = list(values)
            if len(listed) < 1000 or set(map(type, listed)) not in ({str}, {int}):
                return cls.from_names([clean_id(value) for value in listed])
            values = pl.Series(listed)
        distinct, places = _factorise(values)
        if distinct.dtype == pl.String and not distinct.str.contains(_MAY_NEED_CLEANING).any():
            order = distinct.arg_sort().to_numpy()
            names, codes = distinct.gather(order).to_list(), np.empty(len(order), np.int32)
            blanks = int(names[:1] == [""])
            codes[order] = np.arange(len(order)) - blanks
            return cls(Ids(names[blanks:]), codes[places])
        names = [clean_id(value) for value in distinct.to_list()]
        return cls.from_names([unguard(name) for name in names] if guarded else names).take(places)

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Array) -> "IdColumn":
        return IdColumn(self.ids, self.codes[rows])

    def compacted(self) -> "IdColumn":
        """Without the ids that no row has. There must be no blank."""
        used = np.zeros(len(self.ids), bool)
        used[self.codes] = True
        if used.all():
            return self
        return IdColumn(Ids(self.ids.pick(np.flatnonzero(used))), (np.cumsum(used, dtype=np.int32) - 1)[self.codes])

    def renamed(self, names: list[str]) -> "IdColumn":
        """With a new name, or an empty one, for each distinct id. Ids may merge."""
        return IdColumn.from_names([*names, ""]).take(self.codes)

    def codes_in(self, index: Ids) -> Codes:
        if index is self.ids:
            return self.codes
        return index.find([*self.ids, ""])[self.codes]

    def text(self) -> pl.Series:
        return self.ids.text(self.codes)


def _factorise(values: pl.Series) -> tuple[pl.Series, Array]:
    if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary):
        raise HushrecError(f"Column {quote(values.name)} holds {values.dtype}. Ids must be text or whole numbers.")
    if values.dtype.is_numeric():
        distinct = values.unique()
        places = values.replace_strict(distinct, pl.int_range(len(distinct), eager=True)) if len(values) else values
        return distinct, places.cast(pl.Int64).to_numpy()
    # Categories of its own, and the streaming engine, which fills them on all threads.
    categories = pl.Categories.random()
    coded = pl.first().cast(pl.String).fill_null("").cast(pl.Categorical(categories))
    column = values.to_frame().lazy().select(coded).collect(engine="streaming").to_series()
    return categories.to_series().cast(pl.String), column.to_physical().to_numpy()


def from_pandas(column: Any) -> pl.Series:
    """Convert one pandas column without needing pyarrow. NaN is how pandas spells a blank."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    cells = column.to_numpy(dtype=object, na_value=None).tolist()
    return pl.Series([cell if type(cell) is str else clean_id(cell) for cell in cells], dtype=pl.String)
