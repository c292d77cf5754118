"""Tables on their way out."""

import io
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import BinaryIO

import polars as pl

from hushrec.data.ids import FORMULA
from hushrec.files import PathLike, atomic_writer

_ROWS_PER_WRITE = 200_000
_TEXT = pl.selectors.string()


def write_csv(batches: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    for number, batch in enumerate(batches):
        for offset in range(0, max(batch.height, 1), _ROWS_PER_WRITE):
            # Through memory, so that a full disk or a closed pipe raises Python's own error.
            text = io.BytesIO()
            _guarded(batch.slice(offset, _ROWS_PER_WRITE)).write_csv(text, include_header=number == offset == 0)
            stream.write(text.getbuffer())


def _guarded(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run."""
    risky = frame.select(_TEXT.str.head(1).is_in([*"'=+-@\t\r"]).any())
    return frame.with_columns(pl.col(flag.name).str.replace(f"^({FORMULA})", "'${1}") for flag in risky if flag.any())


def write_json(batches: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    """One array, with an object on each line."""
    opening = "["
    for batch in batches:
        if batch.height:
            stream.write((opening + batch.write_ndjson().rstrip("\n").replace("\n", ",\n ")).encode())
            opening = ",\n "
    stream.write(b"[]\n" if opening == "[" else b"]\n")


def write_parquet(batches: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    pl.concat(batches).write_parquet(stream)


class Format(StrEnum):
    CSV = "csv"
    JSON = "json"
    PARQUET = "parquet"

    @classmethod
    def of(cls, path: PathLike) -> "Format":
        return next((kind for kind in cls if Path(path).suffix.lower() == f".{kind}"), cls.CSV)

    def write(self, batches: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
        {"csv": write_csv, "json": write_json, "parquet": write_parquet}[self](batches, stream)


def save_table(frame: pl.DataFrame, path: PathLike, *, private: bool = False) -> None:
    with atomic_writer(path, private=private) as stream:
        Format.of(path).write([frame], stream)
