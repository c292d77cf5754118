"""Publications from rankings that a seller already shows in public."""

import logging
from collections.abc import Sequence

import numpy as np
import polars as pl

from hushrec.data.columns import ColumnsLike, Shape
from hushrec.data.ids import Ids
from hushrec.data.ratings import rows_text
from hushrec.data.reading import Source, read_table
from hushrec.data.scale import Scale, ScaleLike
from hushrec.data.table import Table
from hushrec.errors import HushrecError, quote, quote_some
from hushrec.files import PathLike, refuse_overwriting
from hushrec.publication import (
    DECIMALS,
    MOST_RATINGS,
    RANKED,
    Public,
    Publication,
    check_items,
    check_publication_place,
    seller_name,
)
from hushrec.seller.inputs import ProductFiles, refuse_addresses
from hushrec.seller.mappings import Matches
from hushrec.seller.pages import are_pages, read_pages
from hushrec.seller.products import PRODUCT_COLUMNS, products_in

log = logging.getLogger(__name__)

_RANKINGS = Shape(
    ("item", "rating"),
    ("count",),
    ("user",),
    extra=PRODUCT_COLUMNS,
    also={
        "item": "id handle producthandle productsku",
        "rating": "ratingvalue avg",
        "user": "reviewername revieweremail commentauthoremail",
    },
)


def import_rankings(
    rankings: Source | Sequence[Source],
    seller: str,
    *,
    out: PathLike | None = None,
    catalog: Source | None = None,
    products: Source | None = None,
    mapping: Source | Sequence[Source] | None = None,
    unmatched: PathLike | None = None,
    scale: ScaleLike = None,
    columns: ColumnsLike = None,
    item_column: str | None = None,
) -> Publication:
    """A publication from a table of `item,rating[,count]`, or from saved pages. Nothing else in them is kept."""
    files = ProductFiles(catalog, products, mapping, item_column)
    refuse_overwriting(out, [rankings, unmatched, *files.sources])
    check_publication_place(out)
    publication, matches = read_rankings(rankings, seller, files, scale, columns)
    matches.save_unmatched(unmatched)
    if publication.items.is_empty():
        raise HushrecError("There is no rated item to publish. Check the rows, and that they match the catalogue.")
    if out is not None:
        publication.save(out)
    return publication


def read_rankings(
    source: Source | Sequence[Source], seller: str, files: ProductFiles, scale: ScaleLike, columns: ColumnsLike
) -> tuple[Publication, Matches]:
    seller, declared = seller_name(seller), Scale.of(scale)
    listed, matches = files.read(declared)
    from_pages = are_pages(source)
    table = read_pages(source, declared) if from_pages else _read_table(source, declared, columns)
    rows = _figures(table, declared)
    refuse_addresses(Ids.of(rows["own"]), table.name)
    repeats = ~rows["own"].is_first_distinct()
    if repeats.any() and not from_pages:
        problem = "is listed again with other figures. Keep one row. For single reviews, use publish."
        table.refuse(np.isin(np.arange(len(table)), rows["row"].filter(repeats)), "item", problem)
    if repeats.any():
        again = rows["own"].filter(repeats).to_list()
        log.warning("Pages disagree on %s. The figure with the most ratings counts.", quote_some(again))
        rows = rows.sort("count", descending=True, nulls_last=True).unique("own", keep="first", maintain_order=True)
    described = products_in(table.take(rows["row"].to_numpy()))
    names = pl.Series([matches.item(product.keys, product) for product in described], dtype=pl.String)
    if listed is not None or files.mapping is not None:
        matches.describe()
    publication = Publication(seller, declared.bounds, Public(), _per_item(rows.with_columns(item=names), declared))
    check_items(publication)
    return publication, matches


def _read_table(source: Source, scale: Scale, columns: ColumnsLike) -> Table:
    table = read_table(source, _RANKINGS.choosing(columns))
    if table.filled("user"):
        raise HushrecError(
            f"{table.name} has the column {quote(table.roles['user'])}, so it looks like single reviews rather than "
            "public rankings. Use publish, which protects the people in it."
        )
    if table.roles.get("count") == "column_3":
        third = table.column("count").cast(pl.Float64, strict=False)
        if third.is_between(scale.low, scale.high).all():
            raise HushrecError(
                f"{table.name} has no header, and could be single reviews. If not, add the header item,rating,count."
            )
    return table


def _figures(table: Table, scale: Scale) -> pl.DataFrame:
    """`row,own,rating,count` for each rated product, without exact repeats."""
    items = table.ids("item")
    counts = table.counts("count", MOST_RATINGS) if "count" in table.roles else np.full(len(table), np.nan)
    named = items.codes >= 0
    values, blank = table.ratings("rating", scale, among=named & (counts != 0))
    usable = named & ~blank & (counts != 0)
    if skipped := int((~usable & (named | ~blank)).sum()):
        log.warning("%s: skipped %s with no item or no rating.", table.name, rows_text(skipped))
    rows = pl.DataFrame({"own": items.text(), "rating": values, "count": pl.Series(counts, nan_to_null=True)})
    return (
        rows.with_row_index("row").filter(usable).unique(["own", "rating", "count"], keep="first", maintain_order=True)
    )


def _per_item(rows: pl.DataFrame, scale: Scale) -> pl.DataFrame:
    """Products that are one item are pooled. Variants that repeat their parent's figures count once."""
    weights = pl.col("count").fill_null(1)
    rating = ((pl.col("rating") * weights).sum() / weights.sum()).round(DECIMALS).clip(*scale.bounds)
    pooled = rows.filter(pl.col("item") != "").unique(RANKED.names()).group_by("item")
    return pooled.agg(rating, pl.col("count").sum().clip(0, MOST_RATINGS).replace(0, None)).cast(RANKED).sort("item")
