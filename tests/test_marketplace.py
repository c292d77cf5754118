import json
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import document, hold_out, publication, rmse, small_world, table, two_camps, write
from hypothesis import given
from hypothesis import strategies as st

import hushrec
from hushrec import HushrecError, Scale
from hushrec.data import public
from hushrec.data.ids import Ids
from hushrec.evaluation.parties import deal
from hushrec.market import model_file
from hushrec.market.filters import Filter
from hushrec.market.gathering import gather_publications
from hushrec.market.lists import top_of
from hushrec.market.representatives import representative_users
from hushrec.seller.simulation import simulate_exact, simulate_private


def test_representative_users_round_as_the_study_does():
    rankings = [("a", 4.2, 5), ("b", 3.8, 5), ("c", 4.5, 5), ("d", 2.5, 5), ("e", 1.49, 5)]
    rows = representative_users([publication(rankings), publication([("b", 2.0, 1)])], Ids([*"abcde"]), Scale.of(), 3)
    assert rows.values.tolist() == [4, 4, 5, 3, 1, 2]
    assert rows.owners.tolist() == [0, 0, 0, 0, 0, 1]


def test_rankings_on_another_scale_are_mapped_and_rounded_to_the_step():
    halves = Scale(1, 5, 0.5)
    assert representative_users([publication([("a", 60.0, 5)], scale=[0, 100])], Ids(["a"]), halves, 3).values == [3.5]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "version '2'.*Upgrade"),
        ({"format": "other"}, "not a hushrec publication"),
        ({"customers": ["ann"]}, "customers"),
        ({"seller": "a\x1b[2J"}, "printable"),
        ({"scale": [5, 1]}, "scale"),
        ({"items": [{"item": "x", "rating": float("nan"), "count": 5}]}, "finite"),
        ({"items": [{"item": "x", "rating": 6, "count": 5}]}, "'x' has a rating off the scale"),
        ({"items": [{"item": "x", "rating": 4, "count": -1}]}, "count"),
        ({"items": [{"item": "x", "rating": 4, "count": 10**30}]}, "count"),
        ({"items": [{"item": "x", "rating": 4, "count": 5}, {"item": " x", "rating": 1, "count": 5}]}, "twice"),
        ({"privacy": {"mode": "exact", "min_count": 9}}, "below the stated minimum"),
        ({"privacy": {"mode": "private", "epsilon": 3, "delta": 1e-6}}, "weight"),
    ],
)
def test_a_publication_is_not_trusted(changes, message):
    with pytest.raises(HushrecError, match=f"p.json.*{message}"):
        hushrec.read_publication(write("p.json", json.dumps(document([("x", 4, 5)], **changes))))


def test_deep_nesting_is_refused():
    with pytest.raises(HushrecError, match="not valid JSON"):
        hushrec.read_publication(write("p.json", "[" * 100_000))


def test_a_seller_counts_once():
    first, second = (
        publication([("x", release, 5)], privacy={"mode": "exact", "min_count": 1, "ledger": "a1", "release": release})
        for release in (1, 2)
    )
    assert gather_publications([second, first, second]) == [second]
    with pytest.raises(HushrecError, match="both from the seller 'acme'"):
        gather_publications([first, publication([("x", 3, 5)], seller="ACME")])


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-1], lambda b: b[:5], lambda b: b"", lambda b: b[:-40] + bytes(39) + b"1"]
)
def test_damaged_model_is_refused(damage):
    hushrec.train(two_camps()).save("m")
    with pytest.raises(HushrecError, match="damaged"):
        hushrec.load(write("m", damage(Path("m").read_bytes())))


def test_model_from_a_later_release_is_refused(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(model_file, "VERSION", 99)
        hushrec.train(two_camps()).save("m")
    with pytest.raises(HushrecError, match=r"version '99'.*Upgrade"):
        hushrec.load("m")


def test_failed_save_leaves_the_old_file(monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    model = hushrec.train(two_camps())
    write("out/m", "old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(HushrecError, match="No space left"):
        model.save("out/m")
    assert [(path.name, path.read_text()) for path in Path("out").iterdir()] == [("m", "old")]


def test_diverged_model_is_refused():
    with pytest.raises(HushrecError, match="diverged"):
        hushrec.train(small_world().ratings, hushrec.models.SVD(rate=50))


def test_wrong_settings_are_refused():
    with pytest.raises(HushrecError, match=r"facters.*factors"):
        hushrec.models.SVD(facters=3)
    with pytest.raises(HushrecError, match="no model 'best'"):
        hushrec.train(table("a,x,1"), "best")


@given(
    st.lists(st.tuples(st.integers(-3, 3), st.booleans(), st.integers(-1, 2)), min_size=1, max_size=90),
    st.integers(1, 12),
    st.integers(1, 90),
)
def test_top_items_equal_a_stable_sort(entries, n, cap):
    scores, allowed, groups = map(np.array, zip(*entries, strict=True))
    groups = np.minimum(groups, len(entries) - 1).astype(np.int32)
    expected = []
    for item in sorted(np.flatnonzero(allowed), key=lambda item: -scores[item]):
        if groups[item] < 0 or sum(groups[expected] == groups[item]) < cap:
            expected.append(item)
    grouped = np.flatnonzero(groups >= 0)
    members = hushrec.models.Rows.from_sorted(grouped, groups[grouped], grouped, (len(groups), 3))
    best, _ = top_of(scores, n, Filter(allowed, members, np.full(3, cap)))
    assert best[best >= 0].tolist() == expected[:n]


def test_reports_at_several_epsilons_mix_with_ratings():
    ratings = small_world().ratings
    hushrec.perturb(ratings[:1000], 1, out="a.csv")
    hushrec.perturb(ratings[1000:2000], 4, out="b.csv", mechanism="laplace")
    summary = hushrec.train(["a.csv", ratings[1900:], "b.csv"]).state.summary
    assert summary.ratings == 2100
    assert sorted(summary.reports.values()) == [900, 1000]
    mixed = pl.concat([pl.read_csv("a.csv"), ratings[1000:]], how="diagonal")
    assert hushrec.train(mixed).state.summary.ratings == 3000


def test_reports_carry_their_scale():
    reports = hushrec.perturb(table("a,x,0 b,x,10"), 2, scale=(0, 10))
    assert hushrec.train([reports, table("c,x,9")]).scale.bounds == (0, 10)
    with pytest.raises(HushrecError, match="scale"):
        hushrec.train(reports, scale=(1, 5))
    with pytest.raises(HushrecError, match="not a report"):
        hushrec.train(reports.with_columns(report=pl.lit(3.333)))


def test_sellers_help_on_movielens(public_data):
    random = np.random.default_rng(0)
    ratings = public.load_ratings("ml-1m")
    train, test = hold_out(ratings)
    own, sellers = deal(train, 29, random)
    exact = [simulate_exact(share, seller) for seller, share in sellers.items()]
    private = [simulate_private(share, seller, ratings.items.ids, random) for seller, share in sellers.items()]
    alone, with_exact, with_private = (
        rmse(hushrec.train(own, "svd", publications=given), test) for given in ([], exact, private)
    )
    assert with_exact < alone - 0.005
    assert with_private < alone + 0.005
