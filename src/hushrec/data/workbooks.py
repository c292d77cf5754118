"""xlsx workbooks. A sheet becomes separated text, so that it is read by the same rules."""

import io
import logging
import re
import zipfile
import zlib
from dataclasses import replace

import fastexcel

from hushrec.data.columns import Shape
from hushrec.data.delimited import read_delimited
from hushrec.data.table import Table
from hushrec.errors import HushrecError, quote, quote_some
from hushrec.files import read_limited, too_large

log = logging.getLogger(__name__)

MOST_SHEET_CELLS = 100_000_000
MOST_SHEETS = 100
_FAR_COLUMN = re.compile(rb"""r=["']([A-Za-z]{2,})\d""")
_FAR_ROW = re.compile(rb"""r=["'][A-Za-z]*(\d{7,18})""")
_ROW = re.compile(rb"""r=["'][A-Za-z]*(\d{1,6})["']""")
_SHEET_ROWS = 1 << 20


def read_workbook(content: bytes, name: str, shape: Shape, limit: int) -> Table:
    """The one visible sheet that has the columns of `shape`."""
    try:
        _check_sizes(content, name, limit)
        book = fastexcel.read_excel(content)
        sheets = [book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string") for sheet in book.sheet_names]
        texts = {
            sheet.name: sheet.to_polars().write_csv(include_header=False, separator="\t").encode()
            for sheet in sheets
            if sheet.height and sheet.visible == "visible"
        }
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, fastexcel.FastExcelError):
        raise HushrecError(f"{name} is a damaged workbook. Export it again, or save it as CSV.") from None
    if not texts:
        raise HushrecError(f"{name} is empty. It needs the columns {', '.join(shape.required)}.")
    tables, errors = {}, []
    for sheet, text in texts.items():
        try:
            tables[sheet] = read_delimited(text, f"{name}, sheet {quote(sheet)}" if len(texts) > 1 else name, shape)
        except HushrecError as error:
            errors.append(error)
    if len(tables) > 1:
        raise HushrecError(f"{name} has several sheets that fit: {quote_some(list(tables))}. Save one on its own.")
    if not tables:
        raise errors[0]
    (table,) = tables.values()
    return replace(table, locate=lambda row: f"row {row + 1} of the table")


def _check_sizes(content: bytes, name: str, limit: int) -> None:
    """The reader trusts a workbook, and allocates the whole rectangle around a sheet's cells."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise HushrecError(f"{name} is a zip file, but no xlsx workbook. Unzip it, or save it as xlsx or CSV.")
        if sum(part.file_size for part in archive.infolist()) > limit:
            raise too_large(name, limit)
        sheets = cells = 0
        for part in archive.infolist():
            with archive.open(part) as stream:
                xml = read_limited(stream, limit, name)  # type: ignore[arg-type]
            if b"sheetData" in xml:
                sheets, cells = sheets + 1, cells + _rectangle(xml)
    if sheets > MOST_SHEETS or cells > MOST_SHEET_CELLS:
        raise HushrecError(
            f"{name} spans more than the limit of {MOST_SHEETS} sheets or {MOST_SHEET_CELLS:,} cells. "
            "Delete stray cells far from the table, or save it as CSV."
        )


def _rectangle(xml: bytes) -> int:
    """At least as many cells as a sheet spans, unless it is small anyway."""
    widest = max(set(_FAR_COLUMN.findall(xml)), key=lambda letters: (len(letters), letters.upper()), default=b"")
    columns = sum(26**place * (letter - 64) for place, letter in enumerate(reversed(widest[:9].upper())))
    rows = max(map(int, set(_FAR_ROW.findall(xml))), default=0)
    if not columns and rows <= _SHEET_ROWS:
        return 0
    return max(columns, 26) * (rows or max(map(int, set(_ROW.findall(xml))), default=0))
