"""Times as exports spell them. They are parsed only when an order is needed."""

from collections.abc import Callable

import numpy as np
import polars as pl

from hushrec.arrays import Doubles
from hushrec.errors import HushrecError, quote

_CLOCKS = ("", " %H:%M:%S%.f", " %H:%M:%S%.f%#z", " %H:%M", " %H:%M%#z", " %I:%M:%S %p", " %I:%M %p")
_CLEAR_DATES = ("%Y-%m-%d", "%d-%B-%Y", "%d %B %Y", "%B %d %Y")
_SPREADSHEET_EPOCH = 25569


def readings(cells: pl.Series, fail: Callable[[int, str], HushrecError]) -> list[Doubles]:
    """Seconds since 1970 per cell, NaN where blank. Two lists if day-first and month-first both fit."""
    if cells.dtype.is_temporal():
        return [cells.cast(pl.Datetime("us")).dt.epoch("us").to_numpy() / 1e6]
    if cells.dtype.is_numeric():
        return [_from_numbers(cells.cast(pl.Float64).to_numpy())]
    text = cells.cast(pl.String).str.strip_chars().replace("", None)
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return [_from_numbers(numbers.to_numpy())]

    tidy = (
        text.str.replace(r"(?i)\s*(Z|UTC|GMT)$", "")
        .str.replace(r"(\d)T(\d)", "${1} ${2}")
        .str.replace(r"^(\d{1,4})[./](\d{1,2})[./](\d)", "${1}-${2}-${3}")
        .str.replace(r"^(\d{1,2}-\w+)-(\d\d)( |$)", "${1}-20${2}${3}")
        .str.replace_all(r",?\s+", " ")
        .str.replace(r" ([+-]\d\d:?\d\d)$", "${1}")
    )
    year_last = tidy.str.contains(r"^\d{1,2}-\d").fill_null(False)
    clear = _parse(tidy.set(year_last, None), _CLEAR_DATES).fill_null(
        pl.Series(_from_numbers(numbers.to_numpy()), nan_to_null=True)
    )
    options = [clear]
    if year_last.any():
        options = [clear.fill_null(_parse(tidy.set(~year_last, None), (date,))) for date in ("%d-%m-%Y", "%m-%d-%Y")]
    if complete := [option.to_numpy() for option in options if option.null_count() == text.null_count()]:
        return complete
    row = (min(options, key=pl.Series.null_count).is_null() & text.is_not_null()).arg_max() or 0
    raise fail(row, f"{quote(text[row])} is not a time like the others. Write it as 2024-01-31 or 2024-01-31 14:30.")


def ambiguity(where: str) -> HushrecError:
    return HushrecError(
        f"{where}: the dates could be day first or month first, and the result depends on it. Write them as 2024-01-31."
    )


def _parse(text: pl.Series, dates: tuple[str, ...]) -> pl.Series:
    seconds = pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
    for pattern in (date + clock for date in dates for clock in _CLOCKS):
        if seconds.null_count() == text.null_count():
            break
        parsed = text.str.to_datetime(pattern, strict=False, time_unit="us")
        seconds = seconds.fill_null(parsed.dt.epoch("us") / 1e6)
    return seconds


def _from_numbers(numbers: Doubles) -> Doubles:
    """Spreadsheet days, or seconds down to nanoseconds since 1970, told apart by size."""
    known = numbers[np.isfinite(numbers)]
    if len(known) and known.min() > 20_000 and known.max() < 80_000:
        return (numbers - _SPREADSHEET_EPOCH) * 86400
    size = np.abs(numbers)
    return np.asarray(numbers / np.select([size > 1e17, size > 1e14, size > 1e11], [1e9, 1e6, 1e3], 1.0))
