from itertools import combinations

import pytest
from helpers import items, publication, table
from hypothesis import given
from hypothesis import strategies as st

import hushrec
from hushrec.seller.simulation import simulate_exact


def buyers(names, things):
    return [(f"c{name}", item, 4) for name in names for item in things]


def publish(rows, **options):
    hushrec.publish(table(rows), "acme", out="p.json", **{"exact": True, "pairs": True} | options)
    pairs = hushrec.read_publication("p.json").pairs
    return [] if pairs is None else pairs.rows()


@given(st.sets(st.tuples(st.integers(0, 12), st.sampled_from("abcde")), min_size=1), st.integers(1, 4))
def test_pairs_are_the_shared_customers(picks, least):
    file = simulate_exact(
        hushrec.read_ratings(table([(str(user), item, 3) for user, item in picks])), "s", least, pairs=True
    )
    counts = [(a, b, sum((user, b) in picks for user, item in picks if item == a)) for a, b in combinations("abcde", 2)]
    assert file.pairs.rows() == [row for row in counts if row[2] >= least]


def test_a_pair_is_frozen_with_both_of_its_items():
    rows = buyers(range(5), "ab") + buyers(range(4), "c")
    assert publish(rows) == [("a", "b", 5)]
    rows += buyers([5], "ab") + buyers(range(10, 14), "a")
    assert publish(rows) == [("a", "b", 5)]
    rows += buyers(range(20, 25), "a") + buyers(range(30, 35), "b")
    assert publish(rows) == [("a", "b", 5)], "one newcomer must not show in a pair"
    assert publish(rows + buyers(range(40, 45), "ab")) == [("a", "b", 11)]


def test_adding_pairs_later_shows_no_newcomer():
    assert publish(buyers(range(5), "ab"), pairs=False) == []
    assert publish(buyers(range(6), "ab")) == [("a", "b", 5)]


def test_pairs_stay_within_the_catalogue_and_need_exact():
    publish(buyers(range(5), "abc"))
    assert publish(buyers(range(5), "abc"), catalog=items("a", "b")) == [("a", "b", 5)]
    with pytest.raises(hushrec.HushrecError, match="--exact only"):
        publish(buyers(range(5), "ab"), exact=False, catalog=items("a", "b"))


@pytest.mark.parametrize(
    ("pairs", "problem"),
    [
        ([("a", "z", 5)], "not listed"),
        ([("a", "a", 5)], "itself"),
        ([("a", "b", 5), ("b", "a", 6)], "twice"),
        ([("a", "b", 2)], "minimum"),
        ([("a", "b", -1)], "pairs"),
    ],
)
def test_faulty_pairs_are_refused(pairs, problem):
    listed = [dict(zip(("item", "other", "count"), pair, strict=True)) for pair in pairs]
    with pytest.raises(hushrec.HushrecError, match=problem):
        publication([("a", 4.0, 9), ("b", 4.0, 9)], pairs=listed, privacy={"mode": "exact", "min_count": 5})
