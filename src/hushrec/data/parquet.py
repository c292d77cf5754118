"""Parquet files, and folders of them as Spark and Arrow partition them."""

from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from hushrec.data.columns import Shape
from hushrec.errors import HushrecError
from hushrec.files import PathLike, parquet_files

MOST_CELLS = 1_000_000_000
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def parts_in(folder: PathLike) -> list[Path]:
    if not (found := parquet_files(folder)):
        raise HushrecError(f"{folder} is a folder with no .parquet file. Name the file to read.")
    return found


def check_cells(cells: int, name: str) -> None:
    if cells > MOST_CELLS:
        raise HushrecError(f"{name} holds more than the limit of {MOST_CELLS:,} cells. Split it into smaller files.")


def read_parquet(content: bytes, name: str) -> pl.DataFrame:
    try:
        rows = pl.scan_parquet(content).select(pl.len()).collect().item()
        check_cells(rows * len(pl.read_parquet_schema(content)), name)
        return pl.read_parquet(content)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise HushrecError(f"{name} is a damaged Parquet file. Copy or export it again.") from None


def with_partition_columns(frame: pl.DataFrame, path: PathLike, shape: Shape) -> pl.DataFrame:
    """Writers move these into folder names such as `type=click`. Polars would read the id 007 there as a number."""
    filled = [role for role in shape.roles if shape.candidates(role, frame.columns)]
    for folder in takewhile(lambda folder: "=" in folder.name[1:], Path(path).absolute().parents):
        column, value = map(unquote, folder.name.split("=", 1))
        if column not in frame.columns and not any(shape.candidates(role, [column]) for role in filled):
            frame = frame.with_columns(pl.lit(None if value == _NO_VALUE else value, pl.String).alias(column))
    return frame
