import json
from pathlib import Path

import numpy as np
import pytest
from helpers import items, table, write

import hushrec
from hushrec import HushrecError
from hushrec.seller.rankings import Average, Reputation


def raters(count, rating, item="kettle", first=0):
    return [(f"person{number}@example.com", item, rating) for number in range(first, first + count)]


def exact(rows, **options):
    return hushrec.publish(table(rows), "acme", exact=True, out="p.json", **options).items.rows()


def test_file_holds_figures_and_no_customer():
    assert exact(raters(12, 4) + raters(8, 5, first=12) + raters(4, 1, "rare")) == [("kettle", 4.4, 20)]
    text = Path("p.json").read_text()
    assert "person" not in text and "rare" not in text
    assert json.loads(text)["items"] == [{"item": "kettle", "rating": 4.4, "count": 20}]
    assert hushrec.read_publication("p.json").to_json() == text
    assert b"person" not in next(Path("home/ledgers").glob("*.ledger")).read_bytes()


def test_one_address_is_one_customer():
    spellings = [
        (name, "kettle", n + 1) for n, name in enumerate(["ann@x.org", "ANN@x.org", " Ann@X.org ", "ANN@X.ORG"])
    ]
    assert exact(spellings, min_count=1) == [("kettle", 4, 1)]


def test_figure_is_frozen_until_enough_new_people_arrive():
    first = exact(raters(20, 4))
    assert exact(raters(20, 4) + raters(4, 2, first=20)) == first
    assert exact(raters(19, 4)) == first, "a removal must not show"
    assert exact(raters(20, 1)) == first, "edits must not show"
    assert exact(raters(20, 4) + raters(5, 2, first=20)) == [("kettle", 3.6, 25)]
    assert exact(raters(10, 4) + raters(10, 2, first=20)) == [("kettle", 3.0, 20)]
    assert exact(raters(20, 4) + raters(10, 2, first=20)) == [("kettle", 3.0, 20)], "returning people are not new"


def test_only_catalogue_items_are_published(caplog):
    assert exact(raters(5, 4) + raters(5, 3, "own-sku"), catalog=items("kettle", "mug")) == [("kettle", 4, 5)]
    assert "own-sku" in caplog.text


def test_reputation_follows_its_definition():
    rows = [(user, item, 5) for user in "abc" for item in "xy"] + [("troll", "x", 1), ("troll", "y", 1)]
    ratings = hushrec.read_ratings(table(rows))
    ranking = 0.8
    for _ in range(100):
        honest, troll = 1 - 0.3 * (1 - ranking), 1 - 0.3 * (ranking - 0.2)
        ranking = (3 * honest + 0.2 * troll) / (3 * honest + troll)
    np.testing.assert_allclose(Reputation().rank(ratings), 5 * ranking)
    np.testing.assert_allclose(Reputation(strictness=0).rank(ratings), Average().rank(ratings))


def test_import_keeps_only_item_rating_and_count():
    source = write("r.csv", 'Product;Title;Stars;Reviews\nx;Kettle;4,4;"1,234"\ny;Mug;3;\nz;New;0;0\ny;Mug;3;\n')
    hushrec.import_rankings(source, "acme", out="p.json")
    assert hushrec.read_publication("p.json").items.rows() == [("x", 4.4, 1234), ("y", 3, None)]
    assert "Kettle" not in Path("p.json").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,item,rating\nann,x,4\n", "single reviews"),
        ("1,2,4\n2,3,5\n", "single reviews"),
        ("item,rating\nx,4\nx,5\n", "line 3.*listed again"),
        ("item,rating,count\nx,4,-2\n", "line 2.*not a count"),
        ("item,rating\nx,44\n", "off the scale"),
    ],
)
def test_import_refuses(text, message):
    with pytest.raises(HushrecError, match=message):
        hushrec.import_rankings(write("r.csv", text), "acme")
