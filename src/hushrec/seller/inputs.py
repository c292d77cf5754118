"""A seller's files, made ready to publish from: one key per customer, and the marketplace's item ids."""

import logging
from collections.abc import Collection

import numpy as np
import polars as pl

from hushrec.arrays import Mask
from hushrec.data.catalog import read_catalog
from hushrec.data.columns import RATING_OR_CUSTOMER, ColumnsLike, simplify
from hushrec.data.ids import IdColumn, Ids
from hushrec.data.ratings import RATINGS, Ratings, ratings_from, read_true_ratings
from hushrec.data.reading import Source, read_table
from hushrec.data.scale import Scale, ScaleLike
from hushrec.errors import HushrecError, quote, quote_some
from hushrec.privacy.keys import canonical, has_addresses

log = logging.getLogger(__name__)


def read_public_catalog(
    source: Source | None, item_column: str | None, scale: Scale, private: Collection[str] = ()
) -> Ids | None:
    """The items that a publication may name. A list drawn from the ratings would itself reveal who bought what.

    `private` are the names that the seller's own customer and rating columns have.
    """
    if source is None:
        log.info("There is no --catalog, so your item ids are taken to be the marketplace's.")
        return None
    catalog = read_catalog(source, item_column=item_column)
    header = catalog.details.columns
    revealing = [
        header[place] for role in RATING_OR_CUSTOMER.roles for place in RATING_OR_CUSTOMER.candidates(role, header)
    ]
    revealing += [name for name in header if simplify(name) in map(simplify, private)]
    if "column_3" in header:
        third = catalog.details["column_3"].cast(pl.Float64, strict=False)
        if 2 * third.is_between(scale.low, scale.high).sum() > len(third):
            revealing.append("column_3")
    if revealing:
        raise HushrecError(
            f"The catalogue has a column that looks like ratings or customers, {quote(revealing[0])}. It must be a "
            "public list of items that does not depend on who rated. Use the marketplace's, or remove that column."
        )
    if not len(catalog.items):
        raise HushrecError("The catalogue lists no item. Ask the marketplace for its list.")
    refuse_addresses(catalog.items, "The catalogue")
    return catalog.items


def refuse_addresses(items: Ids, where: str) -> None:
    if has_addresses(items):
        raise HushrecError(
            f"{where} has e-mail addresses where items should be, and they would be published. "
            "Add a header that names each column."
        )


def read_seller_ratings(source: Source, scale: ScaleLike, step: float | None, columns: ColumnsLike) -> Ratings:
    if isinstance(source, Ratings):
        scale, source = read_true_ratings(source, scale).scale, source.to_frame()
    table = read_table(source, RATINGS.choosing(columns))
    ratings = ratings_from(table, Scale.of(scale, step), canonical(table.ids("user")))
    refuse_addresses(ratings.items.ids, table.name)
    if table.roles["user"] == "column_1" and not columns:
        log.warning("The first column was taken as the customer. If it is the item, send nothing, and add a header.")
    return ratings


def in_catalog(items: IdColumn, listed: Ids | None) -> Mask:
    """Which rows are of listed items."""
    if listed is None:
        return np.ones(len(items), bool)
    if unlisted := items.ids.pick(np.flatnonzero(listed.find(items.ids) < 0)):
        log.warning("Left out items that are not in the catalogue: %s.", quote_some(unlisted))
    return items.codes_in(listed) >= 0
