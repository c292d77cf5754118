"""Generated shop exports. Each holds the same reviews in one vendor's layout, among rows that must not count."""

import json

import numpy as np
import polars as pl
from stdnum import ean

PRODUCTS = 6
TEXT = 'SECRET text, with "quotes"; and\na second line: très bien'


def gtin(number):
    body = f"400638{number:06}"
    return body + ean.calc_check_digit(body)


def catalog():
    return pl.DataFrame(
        {
            "item": [f"market-{n}" for n in range(PRODUCTS)],
            "gtin": [gtin(n) for n in range(PRODUCTS)],
            "asin": [f"B{n:09}" for n in range(PRODUCTS)],
        }
    )


def reviews(customers=40, seed=0):
    """`customer,product,rating` as numbers, with no repeats."""
    random = np.random.default_rng(seed)
    pairs = [(user, int(item)) for user in range(customers) for item in random.choice(PRODUCTS, 3, replace=False)]
    return [(user, item, int(random.integers(1, 6))) for user, item in pairs]


def expected(rows):
    frame = pl.DataFrame(rows, schema=["user", "item", "rating"], orient="row")
    figures = frame.group_by(item=pl.format("market-{}", "item")).agg(pl.col("rating").mean().round(6), count=pl.len())
    return figures.sort("item").rows()


def address(user, item=0):
    return (f"secret{user}@example.com", f" Secret{user}@Example.COM ")[item % 2]


_DATE = "2024-03-15 10:00:00"
_LAYOUTS = {
    "judge.me": (
        lambda user, item, rating: {
            "title": "SECRET",
            "body": TEXT,
            "rating": rating,
            "review_date": f"{_DATE} UTC",
            "curated": ("ok", "not-yet")[user % 2],
            "reviewer_name": "SECRET",
            "reviewer_email": address(user, item),
            "product_id": 7000000000000 + item,
            "product_handle": f"handle-{item}",
            "ip_address": "192.0.2.1",
        },
        [{"curated": "spam"}],
    ),
    "yotpo": (
        lambda user, item, rating: {
            "Review ID": user * 10 + item,
            "Review Creation Date": _DATE,
            "Review Status": "Published",
            "Review Score": rating,
            "Review Content": TEXT,
            "Product ID": str(7000000000000 + item),
            "Product SKU": f"SKU-{item}",
            "Reviewer Display Name": "SECRET",
            "Reviewer Email": address(user, item),
        },
        [{"Review Status": "Rejected"}, {"Product ID": "yotpo_site_reviews", "Product SKU": None}],
    ),
    "shopify": (
        lambda user, item, rating: {
            "product_handle": f"handle-{item}",
            "state": "published",
            "rating": rating,
            "author": "SECRET",
            "email": address(user, item),
            "body": TEXT,
            "created_at": f"{_DATE} -0500",
            "replied_at": None,
        },
        [{"state": "unpublished"}, {"state": "spam"}],
    ),
    "woocommerce": (
        lambda user, item, rating: {
            "comment_ID": user * 10 + item,
            "comment_post_ID": 101 + item,
            "product_SKU": None if item == 2 else f"SKU-{item}",
            "comment_author": "SECRET",
            "comment_author_email": address(user, item),
            "comment_date": _DATE,
            "comment_date_gmt": _DATE,
            "comment_content": TEXT,
            "comment_approved": "1",
            "comment_parent": 0,
            "user_id": 0,
            "rating": rating,
        },
        [{"comment_approved": "0"}, {"comment_approved": "spam"}, {"comment_parent": 7}, {"rating": 0}],
    ),
    "amazon": (
        lambda user, item, rating: {
            "rating": float(rating),
            "text": TEXT,
            "asin": f"V{item * 2 + user % 2:09}",
            "parent_asin": f"B{item:09}",
            "user_id": f"SECRET{user}",
            "timestamp": 1710496800000,
        },
        [],
    ),
}
VENDORS = list(_LAYOUTS)


def export(vendor, rows):
    layout, spoilers = _LAYOUTS[vendor]
    spoiled = [layout(1000 + number, 0, 1) | changes for number, changes in enumerate(spoilers)]
    return pl.DataFrame([*spoiled, *(layout(*row) for row in rows)], infer_schema_length=None)


def products(vendor):
    numbers = range(PRODUCTS)
    skus, codes = [f"SKU-{n}" for n in numbers], [gtin(n) for n in numbers]
    titles = [f"Generated product {n}" for n in numbers]
    if vendor == "woocommerce":
        ids = [101 + n for n in numbers]
        return pl.DataFrame({"ID": ids, "SKU": skus, "GTIN, UPC, EAN, or ISBN": codes, "Name": titles})
    handles, guarded = [f"handle-{n}" for n in numbers], [f"'{code}" for code in codes]
    return pl.DataFrame({"Handle": handles, "Title": titles, "Variant SKU": skus, "Variant Barcode": guarded})


def save(frame, path):
    {"csv": frame.write_csv, "jsonl": frame.write_ndjson, "xlsx": frame.write_excel}[str(path).rpartition(".")[2]](path)
    return path


def orders(layout, baskets):
    """`baskets` are (customer, products, whether the order was cancelled)."""
    rows = []
    for number, (user, items, cancelled) in enumerate(baskets):
        head = {"order_id": number, "status": "cancelled" if cancelled else "completed", "customer_id": 0}
        head["billing_email"] = address(user, number)
        packed = [f"name:A; B|product_id:{101 + item}|sku:SKU-{item}|quantity:1" for item in items]
        if layout == "shopify":
            first = {
                "Email": address(user, number),
                "Financial Status": "paid",
                "Cancelled at": (cancelled and _DATE) or None,
            }
            for place, item in enumerate(items):
                line = {"Lineitem name": f"Generated product {item}", "Lineitem sku": f"SKU-{item}" if item else None}
                rows.append({"Name": f"#{number}", **(first if place == 0 else {}), **line})
        elif layout == "woo rows":
            rows += [head | {"item_product_id": 101 + item, "item_sku": f"SKU-{item}"} for item in items]
        elif layout == "woo cells":
            rows.append(head | {f"line_item_{place + 1}": cell for place, cell in enumerate(packed)})
        elif layout == "woo cell":
            rows.append(head | {"line_items": ";".join(packed)})
        elif layout == "woo json":
            entries = [{"product_id": 101 + item, "sku": f"SKU-{item}"} for item in items]
            rows.append(head | {"line_items": json.dumps(entries)})
        else:
            rows.append(head | {f"Product Item {place + 1} SKU": f"SKU-{item}" for place, item in enumerate(items)})
    return pl.DataFrame(rows, infer_schema_length=None)


def product_page(*nodes):
    scripts = "".join(f'<script type="application/ld+json">{json.dumps(node)}</script>' for node in nodes)
    return f"<!doctype html><html><head>{scripts}</head><body>Generated page</body></html>"


def rated_product(sku, value, **figures):
    rating = {"@type": "AggregateRating", "ratingValue": value, **figures}
    return {"@context": "https://schema.org", "@type": "Product", "sku": sku, "aggregateRating": rating}
