"""JSON Lines, or one JSON array of objects."""

import io
from collections.abc import Iterator
from itertools import islice
from typing import Any

import polars as pl
from pydantic_core import from_json, to_json

from hushrec.data.columns import Shape, simplify
from hushrec.data.table import Table, row_number
from hushrec.errors import HushrecError

_LINES_FOR_KEYS = 1000


def read_json_rows(text: bytes, name: str, shape: Shape) -> Table:
    is_array = text[:1000].lstrip().startswith(b"[")
    if is_array:
        text = b"\n".join(to_json(row) for row in _parse(text, name))
    header = list({key: None for _, row in islice(_objects(text, name), _LINES_FOR_KEYS) for key in row})
    header = header or list(shape.required)
    places = shape.match(header, name)
    late = _late_keys(text, name, shape, header)
    # Every value is read as text, so that a long numeric id keeps its digits.
    schema = {header[place]: pl.String() for place in shape.wanted(header, places)} | dict.fromkeys(late, pl.String())
    try:
        frame = pl.read_ndjson(text, schema=schema) if text else pl.DataFrame(schema=schema)
    except pl.exceptions.PolarsError:
        rows = [[_as_text(row.get(key)) for key in schema] for _, row in _objects(text, name)]
        frame = pl.DataFrame(rows, schema=schema, orient="row")

    def line(row: int) -> str:
        return f"line {next(islice(_objects(text, name), row, None))[0]}"

    frame = frame.drop(key for key in late if frame[key].null_count() == len(frame))
    header += [key for key in late if key in frame.columns]
    roles = {role: header[place] for role, place in (shape.match(header, name) | places).items()}
    roles = {role: key for role, key in roles.items() if key in frame.columns}
    return Table(name, frame, roles, row_number if is_array else line, header=header)


def _late_keys(text: bytes, name: str, shape: Shape, header: list[str]) -> list[str]:
    """Keys that matter and that the first lines lack. Some may be nested ones, which then read as empty."""
    if next(islice(io.BytesIO(text), _LINES_FOR_KEYS, None), None) is None:
        return []
    if shape.keep_others:
        return list({key: None for _, row in _objects(text, name) for key in row if key not in header})
    absent = [role for role in shape.optional + shape.named_only if not shape.candidates(role, header)]
    names = {*shape.extra.split("|"), *absent} - set(map(simplify, header))
    pattern = "|".join("[ _-]?".join(name) for name in sorted(names) if name.isalnum())
    if not pattern:
        return []
    found = pl.Series([text]).cast(pl.String).str.extract_all(f'"(?i-u:{pattern})"').explode()
    return found.drop_nulls().unique(maintain_order=True).str.strip_chars('"').to_list()


def _as_text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else str(value)


def _parse(text: bytes, where: str) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        raise HushrecError(f"{where}: this is not valid JSON ({error}). Write one object per line.") from None


def _objects(text: bytes, name: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(io.BytesIO(text), 1):
        if line.strip():
            row = _parse(line.rstrip(), f"{name}, line {number}")
            if not isinstance(row, dict):
                raise HushrecError(f"{name}, line {number}: this is not a JSON object. Write one object per line.")
            yield number, row
