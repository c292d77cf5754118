"""Barcodes and ISBNs as people store them, brought to one 14-digit form."""

import re
import unicodedata
from dataclasses import dataclass

from stdnum import ean, isbn

DESTROYED = "a spreadsheet destroyed the digits of its barcode; export it again, and do not re-save it"
_SCIENTIFIC = re.compile(r"\d([.,]\d+)?E\+?\d+")
_WHOLE_LENGTHS = (8, 12, 13, 14)
_IN_STORE = re.compile(r"\d(2|02|04)|0{6}[02]")
"""GS1 leaves these prefixes to each shop, so one code is another product in the next shop."""


@dataclass(frozen=True)
class Barcode:
    gtin: str = ""
    """Empty if the cell cannot be matched."""
    note: str = ""
    """Why not, or else what was repaired."""


def read_barcode(cell: str) -> Barcode:
    text = re.sub(r"""[\s'"=\u2010-\u2015-]|^ISBN(-1[03])?:?""", "", unicodedata.normalize("NFKC", cell).upper())
    if not text:
        return Barcode()
    if _SCIENTIFIC.fullmatch(text):
        return Barcode(note=DESTROYED)
    digits = re.sub(r"[.,]0+$", "", text)
    if not re.fullmatch(r"[0-9]{6,13}[0-9X]", digits):
        return Barcode(note="its barcode is not a GTIN or an ISBN")
    if len(digits) in (9, 10) and isbn.is_valid(digits.zfill(10)):
        gtin, whole = isbn.to_isbn13(digits.zfill(10)).zfill(14), len(digits) == 10
    else:
        gtin, whole = digits.zfill(14), len(digits) in _WHOLE_LENGTHS
    if not ean.is_valid(gtin):
        return Barcode(note="its barcode has a wrong check digit")
    if _IN_STORE.match(gtin):
        return Barcode(note="its barcode is an in-store code, which means nothing to other shops")
    return Barcode(gtin, "" if whole and digits == text else "repaired")
