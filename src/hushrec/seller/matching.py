"""From a shop's own product ids to the marketplace's items.

A row's match depends on that row and on the product files alone, never on other customers' rows.
"""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from hushrec.data.barcodes import DESTROYED
from hushrec.data.catalog import Catalog
from hushrec.data.table import Table
from hushrec.errors import quote, quote_some
from hushrec.seller.products import BY_PART_NUMBER, Key, Product, index_by_key, products_in

log = logging.getLogger(__name__)

SAME_ID, MAPPING = "same id", "mapping"
_KINDS = ("any", "sku", "handle", "id", "asin")


@dataclass(frozen=True)
class Match:
    item: str
    """Empty if there is none."""
    how: str
    """What matched, or else why nothing did."""
    title: str = ""
    repaired: bool = False


class Matcher:
    def __init__(self, catalog: Catalog | None, products: Sequence[Product], mapping: Mapping[str, str]) -> None:
        self._catalog, self._products, self._mapping = catalog, products, mapping
        self._by_key = index_by_key(products)
        self._kinds = {key.kind for key in self._by_key}
        self._listed = None if catalog is None else set(catalog.items)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(repr((self._products, sorted(self._mapping.items()))).encode()).hexdigest()

    def match(self, keys: Sequence[Key], own: Product | None = None) -> Match:
        """`keys` are one row's ids, the best first. `own` is the product, if the row describes it."""
        groups = [*([[own]] if own else []), *(self._products_of(keys) if self._products else ())]
        title = next((product.title for group in groups for product in group if product.title), "")
        failure = None
        for attempt in self._attempts(keys, groups):
            if attempt and (attempt.item or attempt.how.startswith("the mapping")):
                return replace(attempt, title=title)
            failure = failure or attempt
        known = bool(groups) or not self._products
        unknown = "it is not in the catalogue" if known else "it is not in the product export or the catalogue"
        return replace(failure or Match("", unknown), title=title)

    def _attempts(self, keys: Sequence[Key], groups: list[list[Product]]) -> Iterator[Match | None]:
        yield self._mapped(keys)
        if self._listed is None:
            yield Match(keys[0].value, SAME_ID)
        for group in groups:
            yield self._agreed(group)
            if all(product.gtins for product in group):
                break  # its own barcode has spoken, and a sibling's must not
        described = [product for group in groups for product in group]
        yield self._same_id([key for key in keys if key == keys[0] or not key.is_serial], described)
        # An id may itself be a code, as when a bookshop's SKUs are ISBNs.
        for key in keys:
            if len(key.value) >= 10 and (found := self._by_code(Product((Key("asin", key.value),), (key.value,)))):
                yield found if found.item else None

    def _products_of(self, keys: Sequence[Key]) -> Iterator[list[Product]]:
        yield from (self._by_key[key] for key in sorted(keys, key=lambda key: key.kind != "sku") if key in self._by_key)
        for key in keys:
            if key.kind not in self._kinds and (key == keys[0] or not key.is_serial):
                kinds = [kind for kind in _KINDS if Key(kind, key.value) in self._by_key]
                yield from (self._by_key[Key(kind, key.value)] for kind in kinds[:1])

    def _mapped(self, keys: Sequence[Key]) -> Match | None:
        for key in keys:
            # Beside a numeric SKU, a mapped number may be another product's SKU and not this one's database id.
            unclear = key.is_serial and (keys[0].is_serial or Key("sku", key.value) in self._by_key)
            if key.value in self._mapping and (key == keys[0] or not unclear):
                item = self._mapping[key.value]
                if self._listed is None or item in self._listed:
                    return Match(item, MAPPING)
                return Match("", f"the mapping gives {quote(item)}, which is not in the catalogue")
        return None

    def _agreed(self, variants: list[Product]) -> Match | None:
        found = [match for match in map(self._of_product, variants) if match]
        if len({match.item for match in found} - {""}) > 1:
            return Match("", "its variants match several items; choose one")
        return max(found, key=lambda match: bool(match.item), default=None)

    def _of_product(self, product: Product) -> Match | None:
        by_code = self._mapped(product.keys) or self._by_code(product)
        if by_code and by_code.item:
            return by_code
        return self._same_id([key for key in product.keys if not key.is_serial], [product]) or by_code

    def _by_code(self, product: Product) -> Match | None:
        problem = next((barcode.note for barcode in product.barcodes if barcode.note and not barcode.gtin), "")
        for how, code in product.codes:
            items = self._coded.get((how, code), set())
            if how == "barcode" and items:
                items = items.union(*(self._coded.get((how, other), ()) for other in product.gtins))
            if how == BY_PART_NUMBER and product.gtins:
                items = {item for item in items if item not in self._barcodes_of}
            if len(items) == 1:
                repaired = any(barcode.gtin == code and barcode.note for barcode in product.barcodes)
                return Match(next(iter(items)), how, repaired=repaired)
            problem = problem or (f"several items have its {how}" if items else f"no item has its {how}")
        return Match("", problem) if problem else None

    def _same_id(self, keys: Iterable[Key], described: list[Product]) -> Match | None:
        for key in keys:
            if key.kind != "name" and key.value in (self._listed or ()):
                mine = {gtin for product in described for gtin in product.gtins}
                theirs = self._barcodes_of.get(key.value) if mine else None
                coded = any(product.barcode_cells for product in described)
                if (theirs and not mine & theirs) or (key.is_serial and (coded or self._numbers_are_own)):
                    return Match("", "the catalogue's item with this id seems to be another product")
                return Match(key.value, SAME_ID)
        return None

    @cached_property
    def _coded(self) -> dict[tuple[str, str], set[str]]:
        """The catalogue's items, by each of their codes."""
        index, destroyed = defaultdict(set), []
        if self._catalog is not None:
            names = pl.Series(self._catalog.items.names, dtype=pl.String)
            frame = pl.DataFrame({**self._catalog.details.to_dict(), "catalogue id": names})
            for item, product in zip(names, products_in(Table("", frame, {"item": "catalogue id"})), strict=True):
                if len(item) >= 10:
                    product = replace(
                        product, keys=(*product.keys, Key("asin", item)), barcode_cells=product.barcode_cells or (item,)
                    )
                for code in product.codes:
                    index[code].add(item)
                destroyed += [item for barcode in product.barcodes if barcode.note == DESTROYED]
        if destroyed:
            log.warning(
                "In the catalogue, a spreadsheet destroyed the barcodes of %s. Ask for it again.", quote_some(destroyed)
            )
        return dict(index)

    @cached_property
    def _barcodes_of(self) -> dict[str, set[str]]:
        barcodes = defaultdict(set)
        for (how, code), items in self._coded.items():
            for item in items if how == "barcode" else ():
                barcodes[item].add(code)
        return dict(barcodes)

    @cached_property
    def _numbers_are_own(self) -> bool:
        """Whether codes show that the shop numbers its products in its own way."""
        numbered = [product for product in self._products if any(key.is_serial for key in product.keys)]
        same = [
            any(key.value == match.item for key in product.keys)
            for product in numbered
            if (match := self._by_code(product)) and match.item
        ]
        return 2 * sum(same) < len(same)
