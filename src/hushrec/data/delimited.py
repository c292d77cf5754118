"""Separated text: finding the separator and the header, and reading the rows."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl

from hushrec.data.columns import Shape, distinct_names
from hushrec.data.table import Table, as_number
from hushrec.errors import HushrecError

log = logging.getLogger(__name__)

# Spaces come last and alone, because titles and sentences are full of them.
_SEPARATOR_GROUPS = (("::", "\t", ";", "|", ","), (" ",))
_UNIT_SEPARATOR = "\x1f"
_HEAD_BYTES = 1 << 18
_HEAD_LINES = 50
MOST_COLUMNS = 2000


@dataclass(frozen=True)
class _Layout:
    separator: str
    line: int
    """The first line of the table, from 0."""
    cells: list[str]
    has_header: bool


def read_delimited(text: bytes, name: str, shape: Shape) -> Table:
    if re.search(rb"\r[^\n]", text[:_HEAD_BYTES]):
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines = text[:_HEAD_BYTES].split(b"\n")[:_HEAD_LINES]
    layout = _find_layout([line.decode(errors="ignore").rstrip("\r") for line in lines], shape)
    where, width = f"{name}, line {layout.line + 1}", len(layout.cells)
    if width > MOST_COLUMNS:
        raise HushrecError(f"{where}: there are more than the limit of {MOST_COLUMNS:,} columns.")
    if layout.has_header:
        places = shape.match(layout.cells, where)
        names = distinct_names(layout.cells)
    else:
        places = shape.match_headerless(width, where)
        names = distinct_names([""] * width)
        log.info(
            "%s has no header, so its columns were read as %s.", name, ", ".join(sorted(places, key=places.__getitem__))
        )

    skipped = layout.line + layout.has_header
    body = _Body(text, skipped, layout.separator, name)
    wanted = shape.wanted(names, places)
    frame = body.read(width, wanted)
    frame.columns = [names[place] for place in wanted]
    roles = {role: names[place] for role, place in places.items()}
    return Table(name, frame, roles, body.locate, guarded=True, header=names)


def _split(line: str, separator: str) -> list[str]:
    if separator == "::":
        return [cell.strip() for cell in line.split(separator)]
    cells = next(
        csv.reader([line.strip(" ")[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), []
    )
    return [cell.strip() for cell in cells]


def _find_layout(lines: list[str], shape: Shape) -> _Layout:
    nearest: list[tuple[int, int, _Layout]] = []
    for separators in _SEPARATOR_GROUPS:
        split = {separator: [_split(line, separator) for line in lines] for separator in separators}
        for line in range(len(lines)):
            # With one column no separator occurs, and the comma is the one whose cells writers quote.
            for separator in sorted(separators, key=lambda mark: (-len(split[mark][line]), mark != ",")):
                cells = split[separator][line]
                recognised = shape.recognised(cells[:MOST_COLUMNS])
                if recognised == 1 == len(shape.required) and _is_inside_table(split[separator], line):
                    continue
                if recognised == len(shape.required) and not shape.by_position:
                    return _Layout(separator, line, cells, has_header=True)
                if recognised:
                    nearest.append((recognised, -line, _Layout(separator, line, cells, has_header=True)))
        separator = max(separators, key=lambda mark: (_regularity(split[mark]), mark == "," and not _occurs(split)))
        rows = split[separator]
        first = next((line for line, cells in enumerate(rows) if any(cells)), 0)
        if len(rows[first]) >= len(shape.required) and (_is_data(rows[first], shape) or shape.by_position):
            named = "rating" in shape.required and not _is_data(rows[first], shape)
            return _Layout(
                separator, first, rows[first], named or shape.recognised(rows[first]) > 0 < len(shape.chosen)
            )
        nearest.append(
            (0, -len(nearest) if len(rows[first]) > 1 else -999, _Layout(separator, first, rows[first], True))
        )
        if _regularity(rows):
            break
    # No header fits. The closest one makes the best error.
    return max(nearest, key=lambda entry: entry[:2])[2]


def _is_inside_table(rows: list[list[str]], line: int) -> bool:
    """A word such as "Book" is a value, not a header, below a row that is as wide as its own."""
    if line == 0 or [cell.lower() for cell in rows[line]] == ["item"]:
        return False
    return sum(map(bool, rows[line - 1])) >= sum(map(bool, rows[line])) or _is_data(rows[0], Shape(("item",)))


def _occurs(split: dict[str, list[list[str]]]) -> bool:
    return any(len(cells) > 1 for rows in split.values() for cells in rows)


def _regularity(rows: list[list[str]]) -> bool:
    """Whether most rows are cut into the same number of cells, and into more than one."""
    widths = Counter(len(cells) for cells in rows if any(cells))
    return any(width > 1 and 2 * count >= widths.total() for width, count in widths.items())


def _is_data(cells: list[str], shape: Shape) -> bool:
    if "rating" not in shape.required:
        return any(as_number(cell) is not None for cell in cells[: 1 if len(shape.required) == 1 else 3])
    place = shape.position("rating")
    place = shape.required.index("rating") if place is None else place
    return place < len(cells) and as_number(cells[place]) is not None


class _Body:
    """The lines below the header, with a separator of one byte."""

    def __init__(self, text: bytes, skipped: int, separator: str, name: str) -> None:
        self.skipped, self.name, self.quoted = skipped, name, separator != "::"
        if separator == "::":
            text, separator = text.replace(b"::", _UNIT_SEPARATOR.encode()), _UNIT_SEPARATOR
        if separator == " " and (b"  " in text or b"\n " in text or text.startswith(b" ")):
            text = re.sub(rb'("[^"\n]*")|(?m:^ +)|( ) +', rb"\1\2", text)
        self.separator = separator
        self.text = text if text.count(b"\n", 0, _HEAD_BYTES) >= skipped else b""

    def read(self, width: int, wanted: list[int]) -> pl.DataFrame:
        """Polars reads regular text. What it refuses is read row by row, which forgives more and knows the line."""
        if not self.quoted or self._is_well_quoted():
            with suppress(pl.exceptions.PolarsError):
                frame = pl.read_csv(
                    self.text,
                    has_header=False,
                    skip_lines=self.skipped,
                    columns=None if len(wanted) == width else [*wanted, width],
                    separator=self.separator,
                    quote_char='"' if self.quoted else None,
                    schema={str(place): pl.String for place in range(width + 1)},
                    missing_columns="insert",
                    raise_if_empty=False,
                )
                if not frame[str(width)].str.strip_chars().ne("").any():
                    return frame.select(str(place) for place in wanted)
        columns: list[list[str | None]] = [[] for _ in wanted]
        for line, cells in self._records():
            if any(cell.strip() for cell in cells[width:]):
                raise HushrecError(
                    f"{self.name}, line {line}: there are {len(cells)} cells, but the table has {width} columns. "
                    "Put double quotes around any cell that contains the separator."
                )
            for column, place in zip(columns, wanted, strict=True):
                column.append(cells[place] if place < len(cells) else None)
        return pl.DataFrame(columns, schema={str(place): pl.String for place in wanted}, orient="col")

    def _is_well_quoted(self) -> bool:
        """Whether quotes open and close only at the edges of cells. Polars drops rows silently where they do not."""
        text, edges, seen = np.frombuffer(self.text, np.uint8), np.zeros(256, bool), 0
        edges[list(f'{self.separator}\r\n"'.encode())] = True
        for start in range(0, len(text), _HEAD_BYTES):
            quotes = np.flatnonzero(text[start : start + _HEAD_BYTES] == ord('"')) + start
            outside = np.concatenate([quotes[seen % 2 :: 2] - 1, quotes[1 - seen % 2 :: 2] + 1])
            if not edges[text.take(outside, mode="clip")].all():
                return False
            seen += len(quotes)
        return seen % 2 == 0

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        stream = io.TextIOWrapper(io.BytesIO(self.text), encoding="utf-8", newline="")
        mark = '"' if self.quoted else None
        reader = csv.reader(
            islice(stream, self.skipped, None),
            delimiter=self.separator,
            quotechar=mark,
            skipinitialspace=True,
            strict=True,
        )
        line = self.skipped + 1
        try:
            for cells in reader:
                yield line, cells
                line = self.skipped + reader.line_num + 1
        except csv.Error as error:
            raise HushrecError(
                f"{self.name}, line {line}: a quote is not closed properly, or a cell is too long ({error}). "
                "Inside a quoted cell, write a quote twice."
            ) from None

    def locate(self, row: int) -> str:
        return f"line {next(islice(self._records(), row, None))[0]}"
