"""A seller's files, made ready to publish from: one key per customer, and the marketplace's item ids."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from hushrec.arrays import Mask
from hushrec.data.catalog import Catalog, read_catalog
from hushrec.data.columns import RATING_OR_CUSTOMER, ColumnsLike, simplify
from hushrec.data.events import STRENGTH, events_from, strongest
from hushrec.data.ids import IdColumn, Ids
from hushrec.data.ratings import Ratings, rating_rows, read_true_ratings, stack_ids, usable_ratings
from hushrec.data.reading import Source
from hushrec.data.scale import Scale, ScaleLike
from hushrec.data.table import Table
from hushrec.errors import HushrecError, quote
from hushrec.files import same_file
from hushrec.privacy.keys import canonical, has_addresses, key_kind
from hushrec.seller.exports import Export, read_orders, read_reviews
from hushrec.seller.mappings import Matches, read_mapping
from hushrec.seller.matching import Matcher
from hushrec.seller.products import read_products

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ProductFiles:
    """What turns a shop's ids into the marketplace's."""

    catalog: Source | None = None
    products: Source | None = None
    mapping: Source | Sequence[Source] | None = None
    item_column: str | None = None

    @property
    def sources(self) -> list[Source]:
        mappings = self.mapping if isinstance(self.mapping, list | tuple) else [self.mapping]
        return [self.catalog, self.products, *mappings]

    def read(self, scale: Scale, private: Collection[str] = ()) -> tuple[Ids | None, Matches]:
        """The items that a publication may name, and the way to them."""
        if self.catalog is None and self.products is not None:
            raise HushrecError("--products needs --catalog FILE to match against. Ask the marketplace for it.")
        catalog = read_public_catalog(self.catalog, self.item_column, scale, private)
        products = [] if self.products is None else read_products(self.products)
        return None if catalog is None else catalog.items, Matches(
            Matcher(catalog, products, read_mapping(self.mapping))
        )


@dataclass(frozen=True)
class SellerData:
    ratings: Ratings
    picks: Ratings | None
    """With events, who bought or rated what."""
    listed: Ids | None
    matches: Matches
    customer_key: str | None
    tables: dict[str, Table] = field(repr=False)
    """The `ratings` and the `events` as they were read."""

    @property
    def fingerprint(self) -> str:
        """Of all that decides how rows are matched and read. It has nothing of the rows."""
        columns = {name: [table.roles.get(role) for role in ("item", "rating")] for name, table in self.tables.items()}
        return f"{self.matches.matcher.fingerprint} {columns}"


def read_seller_data(
    ratings: Source | None,
    events: Source | None = None,
    files: ProductFiles = ProductFiles(),
    scale: ScaleLike = None,
    step: float | None = None,
    columns: ColumnsLike = None,
    event_columns: ColumnsLike = None,
) -> SellerData:
    if ratings is None and events is None:
        raise HushrecError("There is nothing to publish from. Give a review export, or orders with --events FILE.")
    for source in (ratings, events):
        if source is not None and (files.catalog is source or same_file(files.catalog, source)):
            raise HushrecError("The ratings cannot be their own catalogue: that would show which items were rated.")
    if isinstance(ratings, Ratings):
        scale, ratings = read_true_ratings(ratings, scale).scale, ratings.to_frame()
    declared = Scale.of(scale, step)
    exports = {} if ratings is None else {"ratings": read_reviews(ratings, columns)}
    if events is not None:
        exports["events"] = read_orders(events.to_frame() if isinstance(events, Ratings) else events, event_columns)
    tables = {name: export.table for name, export in exports.items()}
    private = [table.roles[role] for table in tables.values() for role in ("user", "rating") if role in table.roles]
    listed, matches = files.read(declared, [name for name in private if not name.startswith("column_")])

    parties = {name: _parties(export, matches) for name, export in exports.items()}
    kinds = {key_kind(customers.ids) for customers, _, _ in parties.values()} - {None}
    if len(kinds) > 1:
        raise HushrecError(
            "One of the reviews and the orders names customers by e-mail address, and the other by id, so one person "
            "would count as two. Choose the same kind in both, with --columns or --event-columns."
        )
    own, picks = Ratings.none(declared), None
    if "ratings" in parties:
        customers, items, matched = parties["ratings"]
        rows, blank = rating_rows(tables["ratings"], declared, customers, items)
        own = usable_ratings(tables["ratings"], rows, blank, matched, keep_times=False)
        if tables["ratings"].roles["user"] == "column_1" and not columns:
            log.warning(
                "The first column was taken as the customer. If it is the item, send nothing, and add a header."
            )
    if "events" in parties:
        picks = _bought_or_rated(events_from(tables["events"], *parties["events"], orders=True), own)
    if listed is not None or files.mapping is not None:
        matches.describe()
    return SellerData(own, picks, listed, matches, next(iter(kinds), None), tables)


def _parties(export: Export, matches: Matches) -> tuple[IdColumn, IdColumn, Mask]:
    items, matched = matches.items(export.table, export.product_columns)
    refuse_addresses(items.ids, export.table.name)
    return canonical(export.table.ids("user")), items, matched


def _bought_or_rated(events: Ratings, ratings: Ratings) -> Ratings:
    users, items = stack_ids([events.users, ratings.users]), stack_ids([events.items, ratings.items])
    return strongest(Ratings(users, items, np.ones(len(users)), STRENGTH))


def read_public_catalog(
    source: Source | None, item_column: str | None, scale: Scale, private: Collection[str] = ()
) -> Catalog | None:
    """A list drawn from the ratings would itself reveal who bought what, so it is refused.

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
    return catalog


def refuse_addresses(items: Ids, where: str) -> None:
    if has_addresses(items):
        raise HushrecError(
            f"{where} has e-mail addresses where items should be, and they would be published. "
            "Add a header that names each column."
        )
