import json
import os
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import items, table, write
from hypothesis import given
from hypothesis import strategies as st

import hushrec
from hushrec import HushrecError
from hushrec.privacy import gaussian
from hushrec.privacy.bounding import bounded_contributions
from hushrec.privacy.gaussian import GRID, calibrate
from hushrec.seller import publishing
from hushrec.seller.simulation import simulate_private

RATINGS = table([(f"person{number}", "kettle", 5) for number in range(200)])
CATALOG = items("mug", "kettle")


def publish(ratings=RATINGS, **options):
    return hushrec.publish(ratings, "acme", **{"out": "p.json", "catalog": CATALOG, "ledger": "l", **options})


@pytest.fixture
def on_day(monkeypatch):
    return lambda day: monkeypatch.setattr(publishing, "today", lambda: date(2030, 1, 1) + timedelta(day))


def test_file_states_its_guarantee_and_noises_every_listed_item():
    publish()
    file = json.loads(Path("p.json").read_text())
    assert (file["privacy"]["mode"], file["privacy"]["epsilon"], file["privacy"]["delta"]) == ("private", 3, 1e-6)
    kettle, mug = file["items"]
    assert list(mug) == ["item", "weight", "sum", "variance"]
    assert mug["variance"] == kettle["variance"] == pytest.approx(1.6437**2, rel=1e-3)
    assert (mug["weight"], mug["sum"]) != (0, 0) and kettle["sum"] > 100


def test_noise_has_the_stated_size_and_the_seller_is_told(caplog):
    figures = publish(catalog=items(*map(str, range(3000)))).items
    assert np.concatenate([figures["weight"], figures["sum"]]).std() == pytest.approx(calibrate(3, 1e-6), rel=0.06)
    assert "mostly noise" in caplog.text


@given(st.lists(st.tuples(st.integers(0, 3), st.floats(1, 5)), min_size=1, max_size=300))
def test_each_customer_is_bounded_and_independent_of_the_others(rows):
    customers, ratings = map(np.array, zip(*rows, strict=True))
    together = bounded_contributions(customers, ratings)
    for customer in set(customers):
        own = customers == customer
        assert 0.98 * GRID**2 < (together[:, own] ** 2).sum() <= GRID**2
        assert (together[:, own] == bounded_contributions(customers[own], ratings[own])).all()


def test_a_year_of_nightly_runs_counts_each_customer_once(on_day, monkeypatch):
    added = []
    monkeypatch.setattr(gaussian.SecureNoise, "add", lambda self, totals: added.append(totals) or totals)
    rows = []
    for day in range(366):
        on_day(day)
        listed = [f"item{number}" for number in range(day // 20, day // 20 + 5)] + ["kettle"]
        rows += [(f"new{day}", "kettle", 5), (f"new{day // 2}", listed[day % 5], 1), ("regular", listed[day % 5], 5)]
        figures = publish(table(rows), catalog=items(*listed)).items
        assert figures["item"].to_list() == sorted(listed)
        assert figures["variance"].max() <= (3.5 * calibrate(3, 1e-6)) ** 2
    counted = hushrec.inspect("l")
    assert "343 customers" in counted
    assert sum(np.linalg.norm(totals, axis=0).sum() for totals in added) < 343 * GRID * 2.3


def test_returning_customers_add_nothing(on_day, monkeypatch):
    monkeypatch.setattr(gaussian.SecureNoise, "add", lambda self, totals: totals)
    on_day(0)
    first = publish().items
    on_day(31)
    second = publish(pl.concat([RATINGS, RATINGS.with_columns(item=pl.lit("mug"))])).items
    assert second.drop("variance").equals(first.drop("variance"))
    np.testing.assert_allclose(second["variance"], 2 * first["variance"], rtol=1e-5)


def test_releases_follow_the_calendar_and_not_the_data(on_day):
    on_day(0)
    first = publish(RATINGS[:100]).to_json()
    for day in (0, 30, -400):
        on_day(day)
        assert publish(epsilon=8).to_json() == first
    on_day(31)
    assert publish(RATINGS[:0], epsilon=1).privacy.model_dump(include={"release", "epsilon"}) == {
        "release": 2,
        "epsilon": 3,
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *[({"epsilon": epsilon}, "--epsilon") for epsilon in (0, -1, np.nan, np.inf)],
        ({"delta": 0.5}, "--delta"),
        ({"ratings": table("a,kettle,6")}, "off the scale"),
        ({"catalog": None}, "--catalog"),
        ({"catalog": RATINGS.clone()}, "ratings or customers"),
        ({"ranking": "reputation"}, "--exact only"),
        ({"exact": True, "epsilon": 1}, "no noise"),
        ({"out": "l"}, "also an input"),
        ({"out": "."}, "folder"),
    ],
)
def test_bad_input_is_refused_before_anything_is_spent(options, message):
    with pytest.raises(HushrecError, match=message):
        publish(**options)
    assert not list(Path().iterdir())


def test_ratings_without_a_header_are_not_a_catalogue():
    with pytest.raises(HushrecError, match="ratings or customers"):
        publish(catalog=write("c", "1\t20\t4\t0\n2\t20\t5\t0\n"))


@pytest.mark.parametrize(
    ("options", "term"),
    [
        ({"exact": True}, "mode"),
        ({"scale": (0, 5)}, "scale"),
        ({"ratings": table("a@example.com,kettle,4")}, "customer key"),
    ],
)
def test_ledger_fixes_its_terms(options, term):
    publish()
    with pytest.raises(HushrecError, match=f"fixes the {term}"):
        publish(**options)


def test_missing_older_or_damaged_ledger_is_refused(on_day):
    on_day(0)
    publish()
    older = Path("l").read_bytes()
    on_day(40)
    latest = publish().to_json()
    for content, message in ((older, "older"), (older[:-3], "damaged"), (b"", "damaged"), (None, "missing")):
        Path("l").unlink() if content is None else write("l", content)
        with pytest.raises(HushrecError, match=message):
            publish()
    assert Path("p.json").read_text() == latest
    write("l", older)
    publish(new_ledger=True)
    assert "not covered" in hushrec.inspect("p.json")
    assert next(Path().glob("l.before-*")).read_bytes() == older


@pytest.mark.parametrize("call", ["fsync", "replace"])
@pytest.mark.parametrize("failing", [0, 1])
@pytest.mark.parametrize("killed", [False, True])
def test_crash_or_full_disk_never_lets_two_draws_out(call, failing, killed):
    RATINGS.write_csv("r.csv")
    CATALOG.write_csv("c.csv")
    script = f"""
import itertools, os, hushrec
real, calls = os.{call}, itertools.count()
def fail(*arguments):
    if next(calls) == {failing * (2 if call == "fsync" else 1)}:
        {"os._exit(9)" if killed else "raise OSError(28, 'No space left on device')"}
    return real(*arguments)
os.{call} = fail
hushrec.publish("r.csv", "acme", out="out/p.json", catalog="c.csv", ledger="l")
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode
    escaped = {path.read_text() for path in Path().glob("out/*")}
    assert escaped <= {publish(out="out/p.json").to_json()}


def test_runs_at_once_give_one_release():
    RATINGS.write_csv("r.csv")
    CATALOG.write_csv("c.csv")
    line = [
        sys.executable,
        "-m",
        "hushrec",
        "-q",
        "publish",
        "r.csv",
        "--seller",
        "acme",
        "--catalog",
        "c.csv",
        "--out",
    ]
    runs = [subprocess.Popen([*line, f"{number}.json"], env=os.environ) for number in range(4)]
    assert [run.wait() for run in runs] == [0] * 4
    assert len({path.read_text() for path in Path().glob("*.json")}) == 1


def test_simulated_noise_cannot_be_saved():
    ratings = hushrec.read_ratings(RATINGS)
    with pytest.raises(HushrecError, match="simulated"):
        simulate_private(ratings, "acme", ratings.items.ids, np.random.default_rng(0)).save("p.json")


@pytest.mark.parametrize(
    ("ratings", "catalog", "columns"),
    [
        ("Kunde,sku,Note\nann,kettle,5\n", "Kunde,sku,Note\nann,kettle,5\n", "user=Kunde,rating=Note"),
        ("user,item,rating\nann,kettle,5\n", "item\nann@example.com\n", None),
        ("kettle,ann@example.com,5\n", "item\nkettle\n", None),
    ],
)
def test_customers_cannot_be_published_by_a_mix_up(ratings, catalog, columns):
    with pytest.raises(HushrecError, match=r"customers|e-mail addresses"):
        publish(write("r", ratings), catalog=write("c", catalog), columns=columns)


def test_whole_numbers_saved_with_a_point_are_the_same_customers(on_day):
    for day, key in ((0, "{}"), (31, "{}.0")):
        on_day(day)
        publish(table([(key.format(number), "kettle", 4) for number in range(20)]))
    assert "the 20 customers" in hushrec.inspect("l")


def test_listing_an_item_between_releases_loses_no_rating(on_day):
    both = pl.concat([RATINGS, RATINGS.with_columns(item=pl.lit("mug"))])
    for day, ratings, catalog in ((0, both[:0], CATALOG[:1]), (1, both, CATALOG), (31, both, CATALOG)):
        on_day(day)
        figures = publish(ratings, catalog=catalog).items
    assert figures["weight"].min() > 30


def test_no_output_may_replace_a_ledger():
    publish()
    with pytest.raises(HushrecError, match="is a ledger"):
        hushrec.train(RATINGS).save("l")
