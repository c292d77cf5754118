"""The one way in for tables: any supported file or data frame."""

import codecs
import gzip
import io
import logging
import os
import re
import zlib
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from hushrec.data.columns import Shape, distinct_names
from hushrec.data.delimited import read_delimited
from hushrec.data.ids import from_pandas
from hushrec.data.json_rows import read_json_rows
from hushrec.data.parquet import check_cells, parts_in, read_parquet, with_partition_columns
from hushrec.data.table import Table
from hushrec.errors import HushrecError
from hushrec.files import MEGABYTE, PathLike, read_bytes, read_limited
from hushrec.progress import task

log = logging.getLogger(__name__)

Source = Any
"""A path, or a pandas, Polars or Arrow frame."""

MOST_TABLE_BYTES = 4096 * MEGABYTE
_PIECE = 1 << 16
_MOST_EXPANSION, _ALWAYS_UNPACKED = 200, 256 * MEGABYTE


@dataclass(frozen=True)
class Upload:
    """A file that exists only in memory."""

    name: str
    content: bytes = field(repr=False)

    def __str__(self) -> str:
        return self.name


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def is_folder(source: Source) -> bool:
    return is_path(source) and Path(source).is_dir()


def tables_in(sources: Source | Sequence[Source]) -> list[Source]:
    """One source or several, with each folder replaced by the Parquet files below it."""
    listed: Any = sources if isinstance(sources, list | tuple) else [sources]
    return [table for source in listed for table in (parts_in(source) if is_folder(source) else [source])]


def read_file(source: PathLike | Upload, limit: int) -> bytes:
    """The content, without any gzip."""
    content = source.content if isinstance(source, Upload) else read_bytes(source, limit)
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        with gzip.open(io.BytesIO(content)) as stream:
            return read_limited(stream, _unpacked_limit(content, limit), str(source))  # type: ignore[arg-type]
    except (OSError, EOFError, zlib.error) as error:
        raise HushrecError(f"{source} is a damaged gzip file ({error}). Copy or export it again.") from None


def _unpacked_limit(content: bytes, limit: int) -> int:
    return min(limit, max(_ALWAYS_UNPACKED, _MOST_EXPANSION * len(content)))


def read_table(source: Source, shape: Shape) -> Table:
    if not (is_path(source) or isinstance(source, Upload)):
        return _from_frame(source, "The data frame", shape)
    name = str(source)
    with task(f"Reading {name}"):
        if is_folder(source):
            return _from_frame(_folder_frame(source, shape), name, shape)
        content = read_file(source, MOST_TABLE_BYTES)
        if content.startswith(b"PAR1"):
            return _from_frame(_parquet_frame(content, source, shape), name, shape)
        if content.startswith(b"PK\3\4"):
            from hushrec.data.workbooks import read_workbook

            return read_workbook(content, name, shape, _unpacked_limit(content, MOST_TABLE_BYTES))
        if content.startswith(b"\xd0\xcf\x11\xe0"):
            raise HushrecError(f"{name} is an old or password-protected workbook. Save it as xlsx or CSV.")
        text = as_utf8(content, name)
        if not text or text.isspace():
            raise HushrecError(f"{name} is empty. It needs the columns {', '.join(shape.required)}.")
        if b"\0" in text[:MEGABYTE]:
            raise HushrecError(f"{name} holds NUL bytes, so it is not text. Save it as CSV in UTF-8.")
        if re.match(rb'\s*(\{\s*"|\[\s*[{\]])', text):
            return read_json_rows(text, name, shape)
        return read_delimited(text, name, shape)


def as_utf8(content: bytes, name: str) -> bytes:
    with suppress(UnicodeDecodeError):
        # Checked in pieces, as a decoded copy of a large export takes longer than reading it.
        pieces = (content[start : start + _PIECE] for start in range(0, len(content), _PIECE))
        deque(codecs.iterdecode(pieces, "utf-8"), 0)
        return content.removeprefix(codecs.BOM_UTF8)
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252", "latin-1"])
    if not str(decoded.original_encoding).startswith("utf"):
        log.warning("%s is not UTF-8, and was read as %s.", name, decoded.original_encoding)
    return (decoded.unicode_markup or "").encode()


def _parquet_frame(content: bytes, source: Source, shape: Shape) -> pl.DataFrame:
    frame = read_parquet(content, str(source))
    return with_partition_columns(frame, source, shape) if is_path(source) else frame


def _folder_frame(folder: PathLike, shape: Shape) -> pl.DataFrame:
    frames, cells = [], 0
    for part in parts_in(folder):
        frames.append(frame := _parquet_frame(read_file(part, MOST_TABLE_BYTES), part, shape))
        check_cells(cells := cells + frame.height * frame.width, str(folder))
    try:
        return pl.concat(frames, how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise HushrecError(f"The files in {folder} do not have the same kinds of column: {error}.") from None


def _from_frame(source: Any, name: str, shape: Shape) -> Table:
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    is_pandas = hasattr(source, "iloc") and hasattr(source, "columns")
    if not is_pandas and not isinstance(source, pl.DataFrame):
        if not hasattr(source, "column_names"):
            raise HushrecError(f"A table is a path or a pandas, Polars or Arrow frame, not {type(source).__name__}.")
        source = pl.from_arrow(source)
    header = [str(column).strip() for column in source.columns]
    places, names = shape.match(header, name), distinct_names(header)
    wanted = shape.wanted(header, places)
    columns = {names[at]: from_pandas(source.iloc[:, at]) if is_pandas else source.to_series(at) for at in wanted}
    return Table(name, pl.DataFrame(columns), {role: names[place] for role, place in places.items()}, header=names)
