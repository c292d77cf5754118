"""Publications from rankings that a seller already shows in public."""

import logging

import numpy as np
import polars as pl

from hushrec.data.columns import ColumnsLike, Shape
from hushrec.data.ratings import rows_text
from hushrec.data.reading import Source, read_table
from hushrec.data.scale import Scale, ScaleLike
from hushrec.data.table import Table
from hushrec.errors import HushrecError, quote
from hushrec.files import PathLike, refuse_overwriting
from hushrec.publication import MOST_RATINGS, RANKED, Public, Publication, check_items, seller_name
from hushrec.seller.inputs import in_catalog, read_public_catalog, refuse_addresses

log = logging.getLogger(__name__)

_RANKINGS = Shape(
    ("item", "rating"), ("count",), ("user",), also={"item": "id", "rating": "ratingvalue avg", "user": "reviewername"}
)


def import_rankings(
    rankings: Source,
    seller: str,
    *,
    out: PathLike | None = None,
    catalog: Source | None = None,
    scale: ScaleLike = None,
    columns: ColumnsLike = None,
    item_column: str | None = None,
) -> Publication:
    """A publication from a table of `item,rating[,count]`. Nothing else in the table is kept."""
    seller, declared = seller_name(seller), Scale.of(scale)
    refuse_overwriting(out, [rankings, catalog])
    listed = read_public_catalog(catalog, item_column, declared)
    table = read_table(rankings, _RANKINGS.choosing(columns))
    if table.filled("user"):
        raise HushrecError(
            f"{table.name} has the column {quote(table.roles['user'])}, so it looks like single reviews rather than "
            "public rankings. Use publish, which protects the people in it."
        )
    if table.roles.get("count") == "column_3" and _could_be_reviews(table, declared):
        raise HushrecError(
            f"{table.name} has no header, and could be single reviews. If it is not, add the header item,rating,count."
        )
    items = table.ids("item")
    refuse_addresses(items.ids, table.name)
    counts = table.counts("count", MOST_RATINGS) if "count" in table.roles else np.full(len(table), np.nan)
    named = items.codes >= 0
    values, blank = table.ratings("rating", declared, among=named & (counts != 0))
    usable = named & ~blank & (counts != 0)
    if skipped := int((~usable & (named | ~blank)).sum()):
        log.warning("%s: skipped %s with no item or no rating.", table.name, rows_text(skipped))

    rows = pl.DataFrame({"item": items.text(), "rating": values, "count": pl.Series(counts, nan_to_null=True)})
    first_of_kind = rows.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy() & usable
    repeated = rows["item"].set(pl.Series(~first_of_kind), None).is_first_distinct().not_().to_numpy() & first_of_kind
    table.refuse(repeated, "item", "is listed again with other figures. Keep one row. For single reviews, use publish.")
    kept = rows.filter(first_of_kind & in_catalog(items, listed)).cast(RANKED).sort("item")
    if kept.is_empty():
        raise HushrecError(
            f"{table.name} has no rated item to publish. Check its rows, and that its ids are the catalogue's."
        )
    publication = Publication(seller, declared.bounds, Public(), kept)
    check_items(publication)
    if out is not None:
        publication.save(out)
    return publication


def _could_be_reviews(table: Table, scale: Scale) -> bool:
    third = table.column("count").cast(pl.Float64, strict=False)
    return bool(third.is_between(scale.low, scale.high).all())
