"""A table as it was read, able to say where each of its cells came from."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from hushrec.arrays import Array, Doubles, Mask
from hushrec.data.columns import simplify
from hushrec.data.ids import IdColumn
from hushrec.data.scale import Scale
from hushrec.errors import HushrecError, quote

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|[+-]?(nan|inf|infinity)", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def as_number(cell: str) -> float | None:
    """Read a number as people type it, with a decimal point or comma."""
    text = unicodedata.normalize("NFKC", cell).strip().replace("\N{MINUS SIGN}", "-")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def row_number(row: int) -> str:
    return f"row {row + 1}"


@dataclass(frozen=True)
class Table:
    name: str
    frame: pl.DataFrame
    roles: dict[str, str]
    """The name of the column that has each role."""
    locate: Callable[[int], str] = row_number
    guarded: bool = False
    """Whether an apostrophe may guard a cell against spreadsheets."""
    header: Sequence[str] = ()
    """The names of all the source's columns, also of those that were not read."""

    def __len__(self) -> int:
        return self.frame.height

    def column(self, role: str) -> pl.Series:
        return self.frame[self.roles[role]]

    def named(self, names: str) -> list[str]:
        """The columns that have these simplified names, in that order."""
        return [column for name in names.split() for column in self.frame.columns if simplify(column) == name]

    def take(self, rows: Array) -> "Table":
        return replace(self, frame=self.frame[rows], locate=lambda row: self.locate(int(rows[row])))

    def filled(self, role: str) -> bool:
        """Whether the table has this role, with something in it."""
        return role in self.roles and bool(self.column(role).cast(pl.String).str.contains(r"\S").any())

    def ids(self, role: str) -> IdColumn:
        return self.ids_in(self.roles[role])

    def ids_in(self, column: str) -> IdColumn:
        return IdColumn.of(self.frame[column], guarded=self.guarded)

    def error(self, row: int, role: str, problem: str) -> HushrecError:
        return HushrecError(f"{self.name}, {self.locate(row)}, column {quote(self.roles[role])}: {problem}")

    def refuse(self, wrong: Mask, role: str, problem: str) -> None:
        """Raise for the first wrong cell, if any. `problem` follows the cell's value."""
        if wrong.any():
            row = int(wrong.argmax())
            raise self.error(row, role, f"{quote(self.column(role)[row] or '')} {problem}")

    def numbers(self, role: str, expected: str) -> tuple[Doubles, Mask]:
        """The column's numbers, and where it is blank."""
        cells = self.column(role)
        if cells.dtype.is_nested() or cells.dtype == pl.Object:
            raise self.error(0, role, f"it holds {cells.dtype}, not {expected}.")
        if not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
            cells = cells.cast(pl.String)
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() > cells.null_count():
            odd = cells.filter(numbers.is_null()).drop_nulls().unique(maintain_order=True)
            repaired = {cell: as_number(cell) for cell in odd}
            for cell, number in repaired.items():
                if number is None and cell.strip():
                    self.refuse(cells.eq_missing(cell).to_numpy(), role, f"is not {expected}. Correct or empty it.")
            numbers = numbers.fill_null(cells.replace_strict(repaired, default=None, return_dtype=pl.Float64))
        return numbers.to_numpy(), numbers.is_null().to_numpy()

    def counts(self, role: str, most: int) -> Doubles:
        """Whole numbers, which may have their thousands set apart. NaN where blank."""
        cells = self.column(role)
        if cells.dtype == pl.String:
            cells = cells.str.strip_chars()
            unclear = cells.str.contains(r"^\d{1,3}\.000$").fill_null(False).to_numpy()
            self.refuse(unclear, role, "could be thousands or decimals. Write it with digits only.")
            grouped = cells.str.contains(r"^\d{1,3}([.,'\s]\d{3})+$").fill_null(False)
            cells = cells.str.replace_all(r"\D", "").zip_with(grouped, cells)
        values, blank = replace(self, frame=cells.to_frame()).numbers(role, "a count")
        whole = (values >= 0) & (values <= most) & (values == np.floor(values))
        self.refuse(~blank & ~whole, role, f"is not a count from 0 to {most:,}. Correct or empty it.")
        return values

    def ratings(self, role: str, scale: Scale, among: Mask | None = None) -> tuple[Doubles, Mask]:
        """The column's ratings, and where it is blank. Those `among` some rows must be on the scale."""
        values, blank = self.numbers(role, f"a rating on the scale {scale}")
        checked = ~blank if among is None else among & ~blank
        if self.column(role).dtype == pl.Float32:
            values = np.where(
                np.isin(values, np.array(scale.bounds, np.float32)), np.clip(values, *scale.bounds), values
            )
        if max(-scale.low, scale.high) >= 1000 and self.column(role).dtype == pl.String:
            unclear = self.column(role).str.contains(rf"^\s*{_MAYBE_THOUSANDS.pattern}\s*$").fill_null(False)
            self.refuse(unclear.to_numpy(), role, "could be thousands or a decimal. Write it without the comma.")
        self.refuse(
            checked & ~((values >= scale.low) & (values <= scale.high)),
            role,
            f"is off the scale {scale}. Correct it, or declare the real scale with --scale LOW HIGH.",
        )
        return values, blank
