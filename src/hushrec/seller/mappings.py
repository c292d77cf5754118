"""Mappings that a seller fills in by hand, and the report of what did and did not match."""

import logging
from collections import Counter
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl

from hushrec.arrays import Mask
from hushrec.data.columns import Shape
from hushrec.data.ids import IdColumn
from hushrec.data.ratings import rows_text
from hushrec.data.reading import Source, read_table
from hushrec.data.table import Table
from hushrec.data.writing import save_table
from hushrec.errors import HushrecError, quote, quote_some
from hushrec.files import PathLike
from hushrec.seller.matching import Match, Matcher
from hushrec.seller.products import Key, Product

log = logging.getLogger(__name__)

_MAPPING = Shape(("seller_item", "item"), also={"item": "marketplaceitem catalogitem catalogueitem"}, fix="")


def read_mapping(sources: Source | Sequence[Source] | None) -> dict[str, str]:
    """Rows whose item is still blank are passed over."""
    mapping: dict[str, str] = {}
    for source in [] if sources is None else sources if isinstance(sources, list | tuple) else [sources]:
        table = read_table(source, _MAPPING)
        for row, (own, item) in enumerate(zip(table.ids("seller_item").text(), table.ids("item").text(), strict=True)):
            own = Key.of("", own).value
            if own and item and mapping.setdefault(own, item) != item:
                raise table.error(row, "item", f"{quote(own)} is already mapped to {quote(mapping[own])}. Keep one.")
    return mapping


class Matches:
    """Matches the rows of a seller's tables, and remembers each product's outcome."""

    def __init__(self, matcher: Matcher) -> None:
        self.matcher = matcher
        self._outcomes: dict[str, Match] = {}
        self._rows: Counter[str] = Counter()

    def items(self, table: Table, columns: list[str]) -> tuple[IdColumn, Mask]:
        """Each row's item, and whether it is the marketplace's. If it is not, it is still the shop's id."""
        ids = [table.ids_in(column) for column in columns]
        combined = ids[0].codes.astype(np.int64) + 1
        for column in ids[1:]:
            combined = pl.Series(combined * (len(column.ids) + 1) + column.codes + 1).rank("dense").to_numpy()
            combined = combined.astype(np.int64)
        sizes = np.bincount(combined)
        used, examples = np.flatnonzero(sizes), np.zeros(len(sizes), np.intp)
        examples[combined] = np.arange(len(combined))
        names, matched = [""] * len(sizes), np.zeros(len(sizes), bool)
        for place, *values in zip(used.tolist(), *(column.take(examples[used]).text() for column in ids), strict=True):
            if keys := [Key.of(column, value) for column, value in zip(columns, values, strict=True) if value]:
                item = self.item(keys, rows=int(sizes[place]))
                names[place], matched[place] = item or keys[0].value, bool(item)
        return IdColumn.from_names(names).take(combined), matched[combined]

    def item(self, keys: Sequence[Key], own: Product | None = None, rows: int = 1) -> str:
        match, name = self.matcher.match(keys, own), keys[0].value
        if name not in self._outcomes or not match.item:
            self._outcomes[name] = match
        self._rows[name] += 0 if match.item else rows
        return match.item

    def matched(self) -> pl.DataFrame:
        rows = [(name, match.item, match.title, match.how) for name, match in self._outcomes.items() if match.item]
        return pl.DataFrame(rows, dict.fromkeys(("seller_item", "item", "title", "how"), pl.String), orient="row")

    def unmatched(self) -> pl.DataFrame:
        """A mapping to fill in, with the products that matter most first."""
        outcomes = ((name, self._outcomes[name]) for name, _ in self._rows.most_common())
        rows = [(name, None, match.title or None, match.how) for name, match in outcomes if not match.item]
        return pl.DataFrame(rows, dict.fromkeys(("seller_item", "item", "title", "problem"), pl.String), orient="row")

    def describe(self) -> None:
        ways = Counter(match.how for match in self._outcomes.values() if match.item)
        listed = ", ".join(f"{number:,} by {how}" for how, number in ways.most_common())
        log.info(
            "Matched %s of %s products%s.", f"{ways.total():,}", f"{len(self._outcomes):,}", listed and f": {listed}"
        )
        if repaired := [name for name, match in self._outcomes.items() if match.repaired]:
            log.warning("Repaired barcodes that had lost a leading zero or gained a decimal: %s.", quote_some(repaired))
        problems = self.unmatched().group_by("problem", maintain_order=True).agg("seller_item")
        for problem, names in problems.head(10).iter_rows():
            rows = rows_text(sum(self._rows[name] for name in names))
            log.warning("Left out %s (%s), as %s.", quote_some(names), rows, problem)

    def save_unmatched(self, path: PathLike | None) -> None:
        unmatched = self.unmatched()
        if path is None or unmatched.is_empty():
            return
        first = Path(path)
        names = (first.with_stem(f"{first.stem}-{number}") if number > 1 else first for number in count(1))
        try:
            target = next(name for name in names if _holds_no_work(name))
            save_table(unmatched, target, private=True)
        except (HushrecError, OSError) as error:
            log.warning("The list of what did not match was not saved; name a place with --unmatched. %s", error)
            return
        log.warning("%s lists what did not match. Fill in its item column, and pass it with --mapping.", target)


def _holds_no_work(path: Path) -> bool:
    try:
        return not path.exists() or not read_table(path, _MAPPING).filled("item")
    except HushrecError:
        return False
