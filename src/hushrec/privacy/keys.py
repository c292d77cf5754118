"""One key per person, however an export spells it. A second spelling would spend their privacy a second time."""

import re
import unicodedata

from hushrec.data.ids import IdColumn, Ids

_WHOLE_NUMBER = re.compile(r"(\d+)\.0+")
_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.[^\W\d]{2,}")


def canonical_key(name: str) -> str:
    """Case-fold an e-mail address, and undo the `7.0` that data frames make of 7 beside a blank."""
    if "@" in name:
        return unicodedata.normalize("NFKC", name).casefold()
    whole = _WHOLE_NUMBER.fullmatch(name) if name.endswith("0") else None
    return whole[1] if whole else name


def canonical(column: IdColumn) -> IdColumn:
    keys = [canonical_key(name) for name in column.ids]
    return column if keys == column.ids.names else column.renamed(keys)


def key_kind(customers: Ids) -> str | None:
    """What most keys are. The same people would be counted twice if a seller went from addresses to numbers."""
    if not len(customers):
        return None
    return "e-mail address" if 2 * sum("@" in name for name in customers) >= len(customers) else "id"


def has_addresses(ids: Ids) -> bool:
    return any("@" in name and _ADDRESS.fullmatch(name) for name in ids)
