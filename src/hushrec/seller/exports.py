"""What shops' exports call their columns, and which of their rows count."""

import logging
import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from hushrec.data.columns import ColumnsLike, Shape, simplify
from hushrec.data.events import EVENTS
from hushrec.data.ratings import RATINGS, rows_text
from hushrec.data.reading import Source, read_table
from hushrec.data.table import Table, as_number
from hushrec.errors import quote

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rule:
    """Skips rows by their word in `column`. Names and words are simplified, and `-` stands for a blank."""

    column: str
    skipped: str
    keep: str = ""
    drop: str = ""
    beside: str = ""
    """A column that must be there too, where the first has a name that other files use for other things."""
    as_customer: bool = False
    """Whether it holds only where that column is the customer's."""


_GUESTS = Rule(
    "userid customerid customeruser",
    "of guests, who cannot be told apart",
    drop="0",
    beside="commentpostid commentapproved orderid",
    as_customer=True,
)
_REVIEW_RULES = (
    _GUESTS,
    Rule("curated", "marked as spam", drop="spam"),  # Judge.me
    Rule("reviewstatus", "not published", keep="published approved"),  # Yotpo
    Rule("productid productsku", "about the shop, not a product", drop="yotpositereviews"),
    Rule("state", "not published", keep="published", beside="producthandle"),  # Shopify
    Rule("commentapproved", "not published (spam or not approved)", keep="1 true approved"),  # WooCommerce
    Rule("commentparent", "replying to a review", keep="0 -"),
    Rule("rating", "with no rating", drop="0", beside="commentauthoremail commentpostid"),
    Rule("state status", "not published", drop="spam unpublished hidden pending rejected flagged trash deleted"),
    Rule("published", "not published", drop="false no 0"),
)
_ORDER_RULES = (
    _GUESTS,
    Rule("cancelledat canceledat", "of cancelled orders", keep="-"),  # Shopify
    Rule("financialstatus", "of refunded or voided orders", drop="refunded voided expired"),
    Rule(  # WooCommerce
        "status orderstatus",
        "of cancelled, refunded or unpaid orders",
        drop=" ".join(
            f"{word} wc{word}"
            for word in ("cancelled", "canceled", "refunded", "failed", "pending", "pendingpayment", "checkoutdraft")
        )
        + " draft trash",
    ),
)
# An address comes before a customer number, because guests share the number 0.
_CUSTOMERS = (
    "revieweremail commentauthoremail reviewuseremail billingemail emailbilling customeremail email emailaddress"
)
REVIEWED_PRODUCTS = "producthandle productid productsku commentpostid sku parentasin asin"
ORDERED_PRODUCTS = f"lineitemsku itemsku {REVIEWED_PRODUCTS} itemproductid lineitemname"
_PACKED = r"lineitems|(line|order)item\d+"
_NUMBERED = r"productitem(\d+)(sku|id)"
_ORDER_NAME = "name"


def _pattern(rules: tuple[Rule, ...], *more: str) -> str:
    return "|".join(" ".join([*(f"{rule.column} {rule.beside}" for rule in rules), *more]).split())


_REVIEWS = replace(
    RATINGS,
    extra=_pattern(_REVIEW_RULES, REVIEWED_PRODUCTS),
    preferred={
        "user": _CUSTOMERS,
        "item": REVIEWED_PRODUCTS,
        "rating": "reviewscore reviewstars",
        "time": "reviewdate reviewcreationdate commentdategmt commentdate createdat",
    },
    lacking={
        "item": "With no product column there is nothing to publish: reviews of a shop as a whole, as in a Trustpilot "
        "service export, are about no product. "
    },
)
_ORDERS = replace(
    EVENTS,
    extra=_pattern(_ORDER_RULES, ORDERED_PRODUCTS, _ORDER_NAME, _PACKED, _NUMBERED),
    preferred={
        "user": _CUSTOMERS,
        "item": f"{ORDERED_PRODUCTS} lineitems lineitem1 orderitem1 productitem1sku productitem1id",
    },
)


@dataclass(frozen=True)
class Export:
    table: Table
    product_columns: list[str]
    """Each names a row's product in its own way. The best comes first."""

    @classmethod
    def of(cls, table: Table, shape: Shape, names: str) -> "Export":
        first = table.roles["item"]
        alternatives = table.named(names)
        return cls(table, alternatives if first in alternatives and "item" not in shape.chosen else [first])

    def describe(self) -> None:
        words = {"user": "customer", "item": "product", "rating": "rating", "type": "type", "time": "time"}
        columns = {role: quote(column) for role, column in self.table.roles.items()}
        columns["item"] = " or ".join(map(quote, self.product_columns))
        used = ", ".join(f"{columns[role]} as the {word}" for role, word in words.items() if role in columns)
        log.info("%s: took %s.", self.table.name, used)


def read_reviews(source: Source, columns: ColumnsLike) -> Export:
    shape = _REVIEWS.choosing(columns)
    export = Export.of(read_table(source, shape), shape, REVIEWED_PRODUCTS)
    export.describe()
    return replace(export, table=_kept(export.table, _REVIEW_RULES))


def read_orders(source: Source, columns: ColumnsLike) -> Export:
    shape = _ORDERS.choosing(columns)
    table = _kept(_filled_down(read_table(source, shape)), _ORDER_RULES)
    if re.fullmatch(f"{_PACKED}|{_NUMBERED}", simplify(table.roles["item"])):
        Export(table, [table.roles["item"]]).describe()
        return Export(_row_per_item(table), ["sku", "product_id", "lineitem_name"])
    export = Export.of(table, shape, ORDERED_PRODUCTS)
    export.describe()
    return export


def _word(cell: str) -> str:
    number = as_number(cell)
    return (simplify(cell) or "-") if number is None else f"{number:g}"


def _kept(table: Table, rules: tuple[Rule, ...]) -> Table:
    kept = np.ones(len(table), bool)
    named = (pl.col(table.roles[role]).cast(pl.String).str.contains(r"\S") for role in ("user", "item"))
    filled = table.frame.select(pl.any_horizontal(named).fill_null(False)).to_series().to_numpy()
    for rule in rules:
        for column in table.named(rule.column) if not rule.beside or table.named(rule.beside) else ():
            if rule.as_customer and column != table.roles["user"]:
                continue
            cells, keep, drop = table.ids_in(column), rule.keep.split(), rule.drop.split()
            fits = np.array([word in keep if keep else word not in drop for word in map(_word, [*cells.ids, ""])])
            if count := int((kept & filled & ~fits[cells.codes]).sum()):
                log.info("%s: skipped %s %s (column %s).", table.name, rows_text(count), rule.skipped, quote(column))
            kept &= fits[cells.codes]
    return table if kept.all() else table.take(np.flatnonzero(kept))


def _text(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.String).str.strip_chars().replace("", None)


def _filled_down(table: Table) -> Table:
    """Shopify gives an order's own fields on the first of its rows only."""
    if not (table.named(_ORDER_NAME) and table.named("lineitemsku lineitemname")):
        return table
    order = _text(table.named(_ORDER_NAME)[0])
    shared = {table.roles["user"], *table.named(" ".join(rule.column for rule in _ORDER_RULES))}
    filled = (
        pl.coalesce(_text(column), pl.when(order.is_not_null()).then(_text(column).drop_nulls().first().over(order)))
        for column in shared
    )
    return replace(table, frame=table.frame.with_columns(filled))


def _row_per_item(table: Table) -> Table:
    """A WooCommerce order may be one row, with cells such as `product_id:15|sku:A1` or with numbered columns."""
    frame, nothing = table.frame.with_row_index("row number"), pl.lit(None, pl.String)
    parts, entry = [], pl.col("entry").str
    for column in table.frame.columns:
        if re.fullmatch(_PACKED, simplify(column)):
            entries = _text(column).str.replace_all(r"\},\s*\{", ";").str.split(";").alias("entry")
            has_fields = _text(column).str.contains(r'(sku|product_id)"?\s*:').alias("has fields")
            exploded = frame.select("row number", entries, has_fields).explode("entry")
            ids = {
                "sku": entry.extract(r'(?:^|[|,{])\s*"?sku"?\s*:\s*"?([^|"]+)'),
                "product_id": entry.extract(r'product_id"?\s*:\s*"?(\d+)'),
                "lineitem_name": pl.when(~pl.col("has fields")).then(entry.replace(r" x \d+\s*$", "")),
            }
            parts.append(exploded.select("row number", **ids))
    numbered = (re.fullmatch(_NUMBERED, simplify(column)) for column in table.frame.columns)
    for number in () if parts else dict.fromkeys(found[1] for found in numbered if found):
        sku, own_id = (next(map(_text, table.named(f"productitem{number}{kind}")), nothing) for kind in ("sku", "id"))
        parts.append(frame.select("row number", sku=sku, product_id=own_id, lineitem_name=nothing))
    items = pl.concat(parts).filter(pl.any_horizontal(pl.exclude("row number").is_not_null()))
    rows = table.take(items["row number"].to_numpy())
    return replace(rows, frame=rows.frame.with_columns(items.drop("row number")))
