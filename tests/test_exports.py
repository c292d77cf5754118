"""Shops' review and order exports, from the file to a publication."""

import gzip
import io
import json
import zipfile
from datetime import date
from pathlib import Path

import exports
import numpy as np
import polars as pl
import pytest
import xlsxwriter
from helpers import small_world, write
from hypothesis import given
from hypothesis import strategies as st

import hushrec
from hushrec import HushrecError
from hushrec.data.reading import Upload
from hushrec.privacy.gaussian import SecureNoise
from hushrec.privacy.ledger import seller_ledger_path
from hushrec.seller import publishing
from hushrec.seller.inputs import read_seller_data

ROWS = exports.reviews()
BASKETS = [(user, [user % 3, 3], False) for user in range(30)] + [(user, [4, 5], True) for user in range(30)]


@pytest.mark.parametrize("ending", ["csv", "jsonl", "xlsx"])
@pytest.mark.parametrize("vendor", exports.VENDORS)
def test_each_export_gives_the_clean_figures_and_no_personal_data(vendor, ending, command):
    exports.save(exports.export(vendor, ROWS), f"reviews.{ending}")
    exports.save(exports.products(vendor), f"products.{ending}")
    exports.catalog().write_csv("catalog.csv")
    run = command(
        f"publish reviews.{ending} --seller a --out a.json --exact --catalog catalog.csv --products products.{ending}"
    )
    assert hushrec.read_publication("a.json").items.rows() == exports.expected(ROWS)
    assert "by 40 users" in run.err
    assert "skipped" in run.err or vendor == "amazon"
    assert "secret" not in (run.err + Path("a.json").read_text()).lower()
    assert not Path("reviews.unmatched.csv").exists()


def test_a_state_column_of_another_kind_drops_nothing():
    frame = pl.DataFrame({"email": ["a@x.org", "b@x.org"], "item": "x", "rating": 4, "state": ["Ohio", "Utah"]})
    assert len(read_seller_data(frame).ratings) == 2


def test_the_latest_published_review_of_a_customer_counts():
    write(
        "r.csv",
        "product_handle,state,rating,email,created_at\nx,published,2,A@x.org,2024-02-01\n"
        "x,published,1,a@x.org ,2024-01-01\nx,spam,5,a@x.org,2024-03-01\nx,spam,none,b@x.org,\n"
        "x,published,9,c@x.org,\n",
    )
    with pytest.raises(HushrecError, match="line 6"):
        read_seller_data("r.csv")
    assert read_seller_data("r.csv", scale=(1, 10)).ratings.values.tolist() == [2, 9]


def test_a_service_export_is_said_to_have_no_product(command):
    write("t.csv", "Review Id,Review Created (UTC),Review User Email,Review Stars\n1,2024-01-01,a@x.org,5\n")
    assert "no product column" in command("publish t.csv --seller a --out a.json --exact", fails=True).err


def workbook(**sheets):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        for name, cells in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in cells.items():
                sheet.write_row(place, row)
    return Upload("book.xlsx", stream.getvalue())


def test_a_workbook_may_have_a_title_gaps_and_notes():
    table = {
        "B1": ["Reviews, 2024"],
        "B3": ["User", "Item", "Rating"],
        "B4": [7, 7000000000001, 4.5],
        "B6": ["007", "x", 1],
    }
    ratings = hushrec.read_ratings(workbook(notes={"A1": ["Read me"]}, data=table))
    assert ratings.to_frame().rows() == [("007", "x", 1), ("7", "7000000000001", 4.5)]
    with pytest.raises(HushrecError, match="several sheets"):
        hushrec.read_ratings(workbook(one=table, two=table))


def zipped(**parts):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: workbook(far={"A1": ["user"], "XFD1048576": [1]}).content, "limit"),
        (lambda: zipped(**{"xl/workbook.xml": bytes(300 << 20)}), "limit"),
        (lambda: gzip.compress(bytes(100 << 20)) * 30, "limit"),
        (lambda: zipped(reviews="user,item,rating"), "Unzip"),
        (lambda: workbook(data={"A1": ["user"]}).content[:-30], "damaged"),
        (
            lambda: b'{"user":"a","item":"x","rating":1}\n' * 2000 + b'{"a":' + b"[" * 10**6 + b"]" * 10**6 + b"}",
            "limit",
        ),
    ],
)
def test_hostile_files_are_refused(make, cause):
    with pytest.raises(HushrecError, match=cause):
        hushrec.read_ratings(Upload("f", make()))


@given(st.sampled_from(exports.VENDORS), st.sampled_from(["csv", "ndjson"]), st.data())
def test_a_mangled_export_is_read_or_refused(vendor, kind, data):
    content = bytearray(getattr(exports.export(vendor, ROWS[:4]), f"write_{kind}")().encode())
    for _ in range(data.draw(st.integers(1, 6))):
        place = data.draw(st.integers(0, len(content)))
        content[place : place + data.draw(st.integers(0, 9))] = data.draw(st.binary(max_size=3))
    try:
        ratings = read_seller_data(Upload("f", bytes(content))).ratings
    except HushrecError:
        return
    assert ((ratings.values >= 1) & (ratings.values <= 5)).all()


@pytest.mark.parametrize("layout", ["shopify", "woo rows", "woo cells", "woo cell", "woo json", "woo columns"])
def test_orders_give_counts_and_pairs(layout):
    exports.orders(layout, BASKETS).write_csv("orders.csv")
    shop = exports.products("shopify" if layout == "shopify" else "woocommerce")
    files = {"events": "orders.csv", "catalog": exports.catalog(), "products": shop, "out": "a.json"}
    hushrec.publish(None, "a", exact=True, pairs=True, **files)
    published = hushrec.read_publication("a.json")
    assert published.picks.rows() == [("market-0", 10), ("market-1", 10), ("market-2", 10), ("market-3", 30)]
    assert published.pairs.rows() == [(f"market-{n}", "market-3", 10) for n in range(3)]


def test_counts_of_buyers_stay_frozen():
    def buyers(count):
        events = pl.DataFrame({"user": range(count), "item": "x"})
        return hushrec.publish(None, "a", events=events, exact=True).picks

    assert buyers(4) is None
    assert [buyers(count)["count"].item() for count in (5, 9, 10)] == [5, 5, 10]


@pytest.mark.parametrize("schedule", ["both", "events both", "ratings both", "events ratings both", "both both"])
def test_one_customer_moves_ratings_and_picks_by_at_most_one_in_all(schedule, monkeypatch):
    monkeypatch.setattr(SecureNoise, "add", lambda self, totals: totals)
    names = [f"i{n}" for n in range(9)]
    sources = {"ratings": pl.DataFrame({"user": "u", "item": names[:2], "rating": [1, 5]})}
    sources["events"] = pl.DataFrame({"user": "u", "item": names})
    for year, kinds in enumerate(schedule.split()):
        monkeypatch.setattr(publishing, "today", lambda year=year: date(2020 + year, 1, 1))
        ratings, events = (sources[kind] if kinds in (kind, "both") else None for kind in sources)
        last = hushrec.publish(ratings, "a", events=events, catalog=pl.DataFrame({"item": names}))
    figures = np.concatenate([last.items["weight"], last.items["sum"], last.picks["weight"]])
    assert 0.99 < np.linalg.norm(figures) <= 1


def test_reviews_and_orders_must_name_customers_alike():
    ratings, events = (pl.DataFrame({"user": [user], "item": "x", "rating": 5}) for user in ("a@x.org", "17"))
    with pytest.raises(HushrecError, match="count as two"):
        hushrec.publish(ratings, "a", events=events, exact=True)


@pytest.mark.parametrize("model", ["auto", "svd"])
@pytest.mark.parametrize("exact", [True, False])
def test_the_marketplace_trains_on_orders(model, exact):
    world = small_world()
    events = pl.DataFrame({"user": np.arange(1000) // 2, "item": ["item-0", "fresh"] * 500})
    catalog = world.catalog.select("item").vstack(pl.DataFrame({"item": ["fresh"]}))
    hushrec.publish(None, "a", events=events, catalog=catalog, exact=exact, pairs=exact, out="p/a.json")
    trained = hushrec.train(world.ratings, model, publications="p")
    listed = trained.recommend("shopper-1", 100).filter(item="fresh")
    assert listed["basis"].to_list() == (["sellers"] if model == "auto" else [])


@pytest.mark.parametrize("options", ["", "--exact"])
def test_a_preview_records_nothing_and_cannot_be_sent(options, command, monkeypatch):
    exports.export("amazon", ROWS).write_csv("r.csv")
    exports.catalog().write_csv("catalog.csv")
    line = f"publish r.csv --seller a --out a.json --catalog catalog.csv {options}"
    with monkeypatch.context() as patch:
        patch.delattr(SecureNoise, "add")
        shown = command(f"{line} --preview").out
    assert not Path("a.json").exists()
    assert not seller_ledger_path("a").exists()
    with pytest.raises(HushrecError, match="not a hushrec publication"):
        hushrec.read_publication(write("shown.json", shown))
    command(line)
    sent = json.loads(Path("a.json").read_text())["items"]
    blank = {} if options else {"weight": None, "sum": None}
    assert json.loads(shown)["items"] == [row | blank for row in sent]
    assert json.loads(command(f"{line} --preview").out)["items"] == sent


def test_one_odd_key_does_not_hide_a_change_of_key():
    addresses = pl.DataFrame({"user": ["a@x.org", "b@x.org", "anonymous"], "item": "x", "rating": 5})
    hushrec.publish(addresses, "a", exact=True)
    with pytest.raises(HushrecError, match="customer key"):
        hushrec.publish(addresses.with_columns(user=pl.int_range(3)), "a", exact=True)


def test_a_row_of_customer_data_is_not_repeated_in_an_error(command):
    write("r.csv", "Jane Doe,jane@x.org,mug,5,SECRET\n")
    message = command("publish r.csv --seller a --out a.json --exact", fails=True).err
    assert "no header" in message
    assert "jane" not in message.lower()


def test_a_key_that_only_late_lines_have_is_read():
    rows = [{"user": n, "item": "x", "rating": 5, "more": {"state": 1}} for n in range(1500)]
    write("r.jsonl", "\n".join(json.dumps(row | ({"Curated": "spam"} if row["user"] >= 1400 else {})) for row in rows))
    assert len(read_seller_data("r.jsonl").ratings) == 1400


@pytest.mark.parametrize(
    "text",
    [
        "Order Number,Email (Billing),SKU,Item #\n1,a@x.org,mug,1",
        "order_id,billing_email,line_items\n1,a@x.org,mug x 2",
        "order_id,customer_id,Product Item 1 id\n1,7,mug\n2,0,pot",
    ],
)
def test_other_order_layouts(text):
    assert read_seller_data(None, write("o.csv", text)).picks.items.ids.names == ["mug"]


def test_an_export_is_not_overwritten_by_a_slip(command):
    write("r.csv", "user,item,rating\na,x,1")
    assert (
        "would be lost" in command("publish r.csv --seller a --exact --out", write("o.csv", "orders"), fails=True).err
    )
