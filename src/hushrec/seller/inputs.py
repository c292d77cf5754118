"""A seller's files, made ready to publish from: one key per customer, and the marketplace's item ids."""

import logging
import unicodedata

import numpy as np
import polars as pl

from hushrec.arrays import Mask
from hushrec.data.catalog import read_catalog
from hushrec.data.columns import RATING_OR_CUSTOMER, ColumnsLike
from hushrec.data.ids import IdColumn, Ids
from hushrec.data.ratings import RATINGS, Ratings, ratings_from, read_true_ratings
from hushrec.data.reading import Source, read_table
from hushrec.data.scale import Scale, ScaleLike
from hushrec.errors import HushrecError, quote, quote_some

log = logging.getLogger(__name__)


def read_public_catalog(source: Source | None, item_column: str | None) -> Ids | None:
    """The items that a publication may name. A list drawn from the ratings would itself reveal who bought what."""
    if source is None:
        log.info("There is no --catalog, so your item ids are taken to be the marketplace's.")
        return None
    catalog = read_catalog(source, item_column=item_column)
    header = catalog.details.columns
    revealing = [
        header[place] for role in RATING_OR_CUSTOMER.roles for place in RATING_OR_CUSTOMER.candidates(role, header)
    ]
    if "column_3" in header and catalog.details["column_3"].cast(pl.Float64, strict=False).is_not_null().all():
        revealing.append("column_3")
    if revealing:
        raise HushrecError(
            f"The catalogue has a column that looks like ratings or customers, {quote(revealing[0])}. It must be a "
            "public list of items that does not depend on who rated. Use the marketplace's, or remove that column."
        )
    if not len(catalog.items):
        raise HushrecError("The catalogue lists no item. Ask the marketplace for its list.")
    return catalog.items


def customer_key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold() if "@" in name else name


def key_kind(customers: Ids) -> str | None:
    """The same people would be counted twice if a seller went from e-mail addresses to numbers."""
    if not len(customers):
        return None
    return "e-mail address" if 2 * sum("@" in name for name in customers) > len(customers) else "id"


def read_seller_ratings(source: Source, scale: ScaleLike, step: float | None, columns: ColumnsLike) -> Ratings:
    if isinstance(source, Ratings):
        scale, source = read_true_ratings(source, scale).scale, source.to_frame()
    table = read_table(source, RATINGS.choosing(columns))
    customers = table.ids("user")
    return ratings_from(table, Scale.of(scale, step), customers.renamed([customer_key(name) for name in customers.ids]))


def in_catalog(items: IdColumn, listed: Ids | None) -> Mask:
    """Which rows are of listed items."""
    if listed is None:
        return np.ones(len(items), bool)
    if unlisted := items.ids.pick(np.flatnonzero(listed.find(items.ids) < 0)):
        log.warning("Left out items that are not in the catalogue: %s.", quote_some(unlisted))
    return items.codes_in(listed) >= 0
