"""Tables on their way out."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import BinaryIO

import polars as pl

from hushrec.data.ids import FORMULA
from hushrec.files import PathLike, atomic_writer

_TEXT = pl.selectors.string()


def write_csv(batches: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    for number, batch in enumerate(batches):
        stream.write(_guarded(batch).write_csv(include_header=number == 0).encode())


def _guarded(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run."""
    return frame.with_columns(
        column.str.replace(f"^({FORMULA})", "'${1}")
        for column in frame.select(_TEXT)
        if column.str.contains(f"^{FORMULA}").any()
    )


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
