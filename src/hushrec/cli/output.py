"""Results on standard output."""

import shutil
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from hushrec.cli.options import OutputFormat
from hushrec.data.writing import Format
from hushrec.errors import HushrecError
from hushrec.files import atomic_writer

_MOST_TABLE_ROWS = 1000


def emit(batches: Iterable[pl.DataFrame], chosen: OutputFormat | None, out: Path | None = None) -> None:
    # Models work in float32, and the digits that float64 adds are noise.
    batches = (batch.cast({pl.Float64: pl.Float32}) for batch in batches)
    if out is not None:
        with atomic_writer(out) as stream:
            (Format.of(out) if chosen in (None, OutputFormat.TABLE) else Format(str(chosen))).write(batches, stream)
    elif chosen == OutputFormat.TABLE or (chosen is None and sys.stdout.isatty()):
        _print_start(batches)
    elif chosen == OutputFormat.PARQUET and sys.stdout.isatty():
        raise HushrecError("Parquet is not for a terminal. Add --out FILE.")
    else:
        Format(chosen or "csv").write(batches, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def _print_start(batches: Iterable[pl.DataFrame]) -> None:
    first = next(iter(batches))
    print_table(first.head(_MOST_TABLE_ROWS))
    if first.height > _MOST_TABLE_ROWS:
        print(
            f"These are the first {_MOST_TABLE_ROWS:,} rows. For all, add --out FILE or --format csv.", file=sys.stderr
        )


def print_table(frame: pl.DataFrame) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for name, kind in frame.schema.items():
        table.add_column(name, justify="right" if kind.is_numeric() else "left", overflow="fold")
    for row in frame.iter_rows():
        table.add_row(*(Text(_cell(value)) for value in row))
    Console().print(table)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    text = "" if value is None else str(value)
    return text if text.isprintable() else repr(text)


def print_words(text: str) -> None:
    """Prose, wrapped on a terminal."""
    width = min(shutil.get_terminal_size().columns, 110)
    for line in text.splitlines():
        print(textwrap.fill(line, width, subsequent_indent="  ") if sys.stdout.isatty() else line)


def print_verdict(lines: Iterable[str], folder: Path) -> None:
    print_words("\n".join(f"- {line}" for line in lines))
    print(f"The report is {folder / 'report.html'}, with its figures in results.csv and results.json.", file=sys.stderr)
