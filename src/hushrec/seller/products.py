"""Products as a shop or a catalogue describes them: their ids, and the codes that are the same in every shop."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import polars as pl

from hushrec.data.barcodes import Barcode, read_barcode
from hushrec.data.columns import Shape, simplify
from hushrec.data.reading import Source, read_table
from hushrec.data.table import Table
from hushrec.errors import HushrecError

_ID_KINDS = {
    "any": "item selleritem itemid product",
    "sku": "sku variantsku productsku sellersku lineitemsku itemsku",
    "handle": "handle urlhandle producthandle slug",
    "id": "id productid commentpostid itemproductid postid",
    "asin": "asin parentasin asin1",
    "name": "name title lineitemname productname producttitle",
}
_KIND_OF = {name: kind for kind, names in _ID_KINDS.items() for name in names.split()}
_BARCODES = (
    "gtin gtin8 gtin12 gtin13 gtin14 barcode variantbarcode variantbarcodes ean ean13 upc isbn isbn13 isbn10 "
    "gtinupceanorisbn globaluniqueid"
)
_BRANDS = "brand brands vendor manufacturer"
_PART_NUMBERS = "mpn partnumber manufacturerpartnumber googleshoppingmpn modelnumber"
_NO_PART_NUMBER = ("", "0", "na", "none", "null", "unknown", "doesnotapply", "notapplicable")
BY_PART_NUMBER = "brand and part number"
PRODUCT_COLUMNS = "|".join(f"{' '.join(_KIND_OF)} {_BARCODES} {_BRANDS} {_PART_NUMBERS} parent".split())
_PRODUCTS = Shape(("item",), extra=PRODUCT_COLUMNS, preferred={"item": " ".join(_KIND_OF)}, fix="")


class Key(NamedTuple):
    """One of a shop's ids for a product. A SKU and a database id may be the same number, so each has its kind."""

    kind: str
    value: str

    @classmethod
    def of(cls, column: str, value: str) -> "Key":
        # Shopify puts an apostrophe before numbers, to keep their zeros.
        return cls(_KIND_OF.get(simplify(column), "any"), re.sub(r"^'(?=\d+$)", "", value))

    @property
    def is_serial(self) -> bool:
        """Every shop counts from 1, so such an id equals another shop's by chance."""
        return self.value.isdecimal() and len(self.value) < 8


@dataclass(frozen=True)
class Product:
    keys: tuple[Key, ...]
    barcode_cells: tuple[str, ...] = ()
    brand: str = ""
    part_number: str = ""
    title: str = ""

    @cached_property
    def barcodes(self) -> list[Barcode]:
        return [read_barcode(part) for cell in self.barcode_cells for part in re.split(r"[|;]|,(?=\s*\d{8})", cell)]

    @property
    def codes(self) -> Iterator[tuple[str, str]]:
        """What identifies it in any shop, the surest first."""
        yield from (("barcode", barcode.gtin) for barcode in self.barcodes if barcode.gtin)
        yield from (("ASIN", key.value.upper()) for key in self.keys if key.kind == "asin")
        if simplify(self.brand) and simplify(self.part_number) not in _NO_PART_NUMBER:
            yield BY_PART_NUMBER, simplify(self.brand) + " " + re.sub(r"[\s_/-]", "", self.part_number.casefold())

    @property
    def gtins(self) -> set[str]:
        return {barcode.gtin for barcode in self.barcodes} - {""}


def products_in(table: Table) -> list[Product]:
    """One for each row."""

    def cells(columns: list[str]) -> Iterable[tuple[str, ...]]:
        texts = [table.ids_in(column).text().to_list() for column in columns]
        return zip(*texts, strict=True) if texts else [()] * len(table)

    id_columns = list(dict.fromkeys([table.roles["item"], *table.named(" ".join(_KIND_OF))]))
    details = (cells(table.named(names)) for names in (_BARCODES, _BRANDS, _PART_NUMBERS, _ID_KINDS["name"]))
    return [
        Product(
            tuple(Key.of(column, value) for column, value in zip(id_columns, ids, strict=True) if value),
            tuple(filter(None, barcodes)),
            *(next(filter(None, texts), "") for texts in others),
        )
        for ids, barcodes, *others in zip(cells(id_columns), *details, strict=True)
    ]


def read_products(source: Source) -> list[Product]:
    """A variant also answers to its parent's ids, as reviews are of the parent."""
    table = read_table(source, _PRODUCTS)
    if not table.named(f"{_BARCODES} {_ID_KINDS['asin']} {_PART_NUMBERS}") and len(table.frame.columns) < 2:
        raise HushrecError(f"{table.name} has nothing to match by. It needs a column such as gtin, isbn, asin or mpn.")
    products = products_in(table)
    by_key = index_by_key(products)
    parents = table.ids_in(table.named("parent")[0]).text() if table.named("parent") else pl.Series([""] * len(table))
    for place, (product, parent) in enumerate(zip(products, parents, strict=True)):
        link = Key("id", parent[3:].strip()) if parent.startswith("id:") else Key("sku", parent)
        link = next((key for key in product.keys if key.kind == "handle"), link)
        if link in by_key:
            first = by_key[link][0]
            products[place] = replace(
                product,
                keys=tuple(dict.fromkeys(product.keys + first.keys)) if parent else product.keys,
                brand=product.brand or first.brand,
                title=product.title or first.title,
            )
    return products


def index_by_key(products: Iterable[Product]) -> dict[Key, list[Product]]:
    index = defaultdict(list)
    for product in products:
        for key in product.keys:
            index[key].append(product)
    return dict(index)
