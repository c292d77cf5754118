"""From a shop's products and pages to the marketplace's items."""

import json
from datetime import date, timedelta
from pathlib import Path

import exports
import polars as pl
import pytest
from exports import gtin, product_page, rated_product
from helpers import items, write
from hypothesis import given
from hypothesis import strategies as st

import hushrec
from hushrec import HushrecError
from hushrec.data.barcodes import read_barcode
from hushrec.data.reading import Upload
from hushrec.seller import publishing
from hushrec.seller.inputs import ProductFiles, read_seller_data

UPC, BOOK = "00036000291452", "09780306406157"


def matches(ids, catalog, products=None, mapping=None):
    """Each product's item, or else why it has none. `ids` are the product columns of a review export."""
    reviews = pl.DataFrame({"email": "a@x.org", "rating": 5, **ids})
    found = read_seller_data(reviews, files=ProductFiles(catalog, products and pl.DataFrame(products), mapping)).matches
    return dict(found.matched()["seller_item", "item"].rows() + found.unmatched()["seller_item", "problem"].rows())


@pytest.mark.parametrize(
    ("cell", "code", "note"),
    [
        *((cell, UPC, "") for cell in ("036000291452", "0036000291452", "'036000291452", "0 36000-29145 2")),
        *((cell, UPC, "repaired") for cell in ("36000291452", "36000291452.0")),
        ("036000291453", "", "check digit"),
        ("3.6E+10", "", "spreadsheet destroyed"),
        *((cell, BOOK, "") for cell in ("0-306-40615-2", "9780306406157")),
        ("306406152", BOOK, "repaired"),
        ("2000000000015", "", "in-store"),
    ],
)
def test_barcodes(cell, code, note, caplog):
    assert read_barcode(cell).gtin == code
    catalog = items(UPC + "x", BOOK + "x", "own", gtin=[UPC, BOOK, "2000000000015"])
    found = matches({"item": ["mine"]}, catalog, {"item": ["mine"], "gtin": [cell]})["mine"]
    assert found == code + "x" if code else note in found
    assert note in caplog.text.lower() if note else not caplog.text


@given(st.text("0123456789X-.E+' \N{SUPERSCRIPT TWO}\N{ARABIC-INDIC DIGIT ONE}", max_size=18))
def test_a_barcode_is_canonical_or_explained(cell):
    barcode = read_barcode(cell)
    assert read_barcode(barcode.gtin).gtin == barcode.gtin
    assert barcode.gtin or barcode.note or not cell.strip("-' ")


def test_a_mapping_beats_a_barcode_then_an_asin_then_a_part_number():
    catalog = items(
        *"mgap",
        gtin=[None, gtin(1), None, None],
        asin=[None, None, "B000000001", None],
        brand=["Acme"] * 4,
        mpn=[*"123", "K-9"],
    )
    shop = {
        "sku": [*"wxyz", "other brand"],
        "gtin": [gtin(1), gtin(1), gtin(2), None, None],
        "asin": ["b000000001"] * 3 + [None] * 2,
        "brand": ["ACME"] * 4 + ["Other"],
        "mpn": ["k9"] * 5,
    }
    found = matches({"sku": shop["sku"]}, catalog, shop, pl.DataFrame({"seller_item": ["w"], "item": ["m"]}))
    assert [found[sku] for sku in shop["sku"]] == [*"mgap", "no item has its brand and part number"]


def test_a_shops_own_numbers_do_not_match_by_chance():
    catalog = items("1001", "1002", "1003", "kettle", gtin=[gtin(1), gtin(2), None, None])
    shop = {"sku": ["1001", "1002", "1003"], "gtin": [gtin(2), gtin(9), None]}
    found = matches({"sku": [*shop["sku"], "kettle"]}, catalog, shop)
    assert (found["1001"], found["kettle"]) == ("1002", "kettle")
    assert not {found["1002"], found["1003"]} & set(catalog["item"])
    assert "not in" in matches({"product_SKU": ["A"], "comment_post_ID": [1001]}, catalog)["A"]


def test_variants_answer_for_their_parent_when_they_agree():
    catalog = items("red", "blue", "mug", gtin=[gtin(1), gtin(2), gtin(3)])
    shop = {
        "ID": [1, 2, 3, 4, 5],
        "SKU": ["shirt", "s1", "s2", "cup", "c1"],
        "Parent": [None, "shirt", "shirt", None, "id:4"],
        "GTIN, UPC, EAN, or ISBN": [None, gtin(1), gtin(2), None, gtin(3)],
    }
    found = matches({"product_SKU": ["shirt", "s2", "cup"]}, catalog, shop)
    assert found == {"shirt": "its variants match several items; choose one", "s2": "blue", "cup": "mug"}


def test_two_products_of_one_item_count_a_customer_once():
    write("r.csv", "user,item,rating,time\nu,a,5,2024-02-01\nu,b,1,2024-01-01\n")
    mapping = pl.DataFrame({"seller_item": ["a", "b"], "item": "x"})
    assert hushrec.publish("r.csv", "s", exact=True, min_count=1, mapping=mapping).items.rows() == [("x", 5, 1)]


def test_the_unmatched_file_comes_back_as_a_mapping_and_is_never_overwritten(command):
    write("r.csv", "user,item,rating\nu,=a,5\nv,=a,4\nu,b,1\n")
    write("catalog.csv", "item\nx\ny\n")
    line = "publish r.csv --seller s --out sent/s.json --exact --min-count 1 --catalog catalog.csv"
    assert "r.unmatched.csv" in command(line).err
    filled = write("r.unmatched.csv", Path("r.unmatched.csv").read_text().replace("'=a,,", "'=a,x,")).read_text()
    command(f"{line} --mapping r.unmatched.csv")
    assert hushrec.read_publication("sent/s.json").items.rows() == [("x", 4.5, 2)]
    assert Path("r.unmatched.csv").read_text() == filled
    assert pl.read_csv("r.unmatched-2.csv")["seller_item"].to_list() == ["b"]
    assert [path.name for path in Path("sent").iterdir()] == ["s.json"]


def test_mending_the_matches_brings_one_release_forward(monkeypatch):
    reviews = pl.DataFrame({"user": range(300), "item": "own", "rating": 5})
    weights, start = [], date(2024, 1, 1)
    for day in range(365):
        monkeypatch.setattr(publishing, "today", lambda day=day: start + timedelta(day))
        mapping = pl.DataFrame({"seller_item": ["own", f"new {day}"], "item": "x"}) if day else None
        weights.append(hushrec.publish(reviews, "s", catalog=items("x"), mapping=mapping).items.row(0, named=True))
    assert weights[0]["weight"] < 20 < weights[1]["weight"]
    assert weights[-1]["variance"] <= 3.5**2 * weights[0]["variance"]


def test_a_mapping_that_contradicts_itself_is_refused():
    with pytest.raises(HushrecError, match=r"line 3.*already mapped"):
        matches({"item": ["a"]}, None, mapping=write("m.csv", "seller_item,item\na,x\na,y\n"))


@pytest.mark.parametrize(
    ("value", "figures", "expected"),
    [
        (4.4, {"ratingCount": 20, "reviewCount": 3}, (4.4, 20)),
        ("4.40", {"reviewCount": "1,234"}, (4.4, 1234)),
        ("4,4", {}, (4.4, None)),
        ("60%", {}, (3.4, None)),
        ("4 / 5", {}, (4, None)),
        ("6 / 10", {"worstRating": 0}, (3.4, None)),
        ("75", {"worstRating": "0", "bestRating": "100"}, (4, None)),
    ],
)
def test_ratings_on_pages(value, figures, expected):
    for content in (
        product_page(rated_product("x", value, **figures)),
        json.dumps(rated_product("x", value, **figures)),
    ):
        assert hushrec.import_rankings(write("page", content), "s").items.rows() == [("x", *expected)]


def test_a_folder_of_pages_is_matched_and_holds_no_reviewer(command):
    review = {"@type": "Review", "author": "SECRET", "itemReviewed": rated_product("market-5", 1)}
    linked = {"@type": ["Thing", "Product"], "name": "Mug", "offers": [{"gtin13": gtin(1)}], "review": [review]}
    graph = [linked | {"aggregateRating": {"@id": "#r"}}, {"@id": "#r", "ratingValue": 3, "ratingCount": 9}]
    write("pages/a.html", product_page({"@graph": graph}, rated_product("market-2", 5) | {"@type": "Store"}))
    write("pages/more/b.HTM", product_page(rated_product("market-0", 4, ratingCount=8)).encode("utf-16"))
    write("pages/older.html", product_page(rated_product("market-0", 2, ratingCount=7)))
    write("pages/broken.html", product_page(rated_product("market-3", 7)))
    write("pages/about.html", product_page())
    exports.catalog().write_csv("catalog.csv")
    run = command("import-rankings pages --seller s --out s.json --catalog catalog.csv")
    assert hushrec.read_publication("s.json").items.rows() == [("market-0", 4, 8), ("market-1", 3, 9)]
    assert "broken.html" in run.err
    assert "SECRET" not in run.err + Path("s.json").read_text()


def test_deep_nesting_in_a_page_is_refused():
    deep = '{"@type":' + "[" * 100_000 + "]" * 100_000 + "}"
    for content in (deep, f'<script type="application/ld+json">{deep}</script>'):
        with pytest.raises(HushrecError, match="limit"):
            hushrec.import_rankings(write("page", content), "s")


_KEYS = (
    "@type @id @graph @value sku url brand offers gtin aggregateRating itemReviewed ratingValue ratingCount bestRating"
)
_LEAVES = st.sampled_from(["Product", "AggregateRating", "4", "50%", "1/0", "", "nan", 3, -1, 1e300, True, None])
_JSON = st.recursive(_LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(_KEYS.split()), inner))


@given(*[st.dictionaries(st.sampled_from(_KEYS.split()), _JSON, max_size=3)] * 2)
def test_any_json_ld_is_read_or_refused(product, figures):
    node = rated_product("x", 4)
    node["aggregateRating"] |= figures
    node |= product
    try:
        published = hushrec.import_rankings(Upload("page", product_page(node).encode()), "s")
    except HushrecError:
        return
    assert published.items["rating"].is_between(1, 5).all()


@pytest.mark.parametrize(
    ("ids", "shop"),
    [
        (
            {"product_id": [10], "sku": ["red"]},
            {
                "ID": [10, 11, 12],
                "SKU": ["tee", "red", "blue"],
                "Parent": [None, "tee", "tee"],
                "gtin": [None, gtin(7), gtin(1)],
            },
        ),
        ({"sku": ["a"]}, {"sku": ["a"], "gtin": [gtin(7)], "brand": ["Acme"], "mpn": ["K9"]}),
        ({"sku": ["a"]}, {"sku": ["a"], "brand": ["Acme"], "mpn": ["n/a"]}),
        ({"sku": ["1001"]}, {"sku": ["1001"], "gtin": ["2000000000015"]}),
    ],
)
def test_a_near_miss_is_no_match(ids, shop):
    catalog = items("blue tee", "1001", gtin=[gtin(1), None], brand=["Acme"] * 2, mpn=["K9", "N/A"])
    assert not set(matches(ids, catalog, shop).values()) & set(catalog["item"])


def test_mapping_a_sku_leaves_the_product_with_that_database_id_alone():
    shop = {"ID": [15, 20], "SKU": ["mug", "15"], "gtin": [gtin(1), None]}
    mapping = pl.DataFrame({"seller_item": ["15"], "item": ["y"]})
    found = matches(
        {"product_SKU": shop["SKU"], "comment_post_ID": shop["ID"]}, items(*"xy", gtin=[gtin(1), None]), shop, mapping
    )
    assert found == {"mug": "x", "15": "y"}


def test_a_corrected_match_moves_its_figure_without_exposing_a_newcomer():
    def published(raters, item):
        reviews = pl.DataFrame({"user": range(raters), "item": "own", "rating": [4] * 5 + [1] * (raters - 5)})
        return hushrec.publish(
            reviews, "s", exact=True, mapping=pl.DataFrame({"seller_item": ["own"], "item": item})
        ).items.rows()

    assert published(5, "x") == [("x", 4, 5)]
    assert published(5, "y") == [("y", 4, 5)]
    assert published(6, "z") == []
    assert published(10, "z") == [("z", 2.5, 10)]


def test_one_broken_block_does_not_spoil_a_page():
    node = rated_product(None, 4) | {"name": "Mug \ud83d", "hasVariant": [{"gtin": gtin(9)}, {"gtin": gtin(1)}]}
    blocks = ["", "{broken", f"//<![CDATA[\n{json.dumps(node)}\n//]]>"]
    page = write("page", "".join(f'<script type="application/ld+json">{block}</script>' for block in blocks))
    assert hushrec.import_rankings(page, "s", catalog=exports.catalog()).items["item"].to_list() == ["market-1"]
    with pytest.raises(HushrecError, match="no schema"):
        hushrec.import_rankings(write("page", "<!-- ld+json -->"), "s")
