import math
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import small_world, table, write
from hypothesis import given
from hypothesis import strategies as st

import hushrec
from hushrec import HushrecError, Scale
from hushrec.privacy.budget import as_typed
from hushrec.privacy.mechanisms import choose_mechanism, mechanism_named
from hushrec.privacy.tables import WeightTable

RATINGS = small_world().ratings
HALVES = Scale(0.5, 5, 0.5)


@given(
    st.sampled_from(["auto", "laplace"]),
    st.floats(0.001, 100),
    st.integers(-10, 10),
    st.integers(1, 12),
    st.sampled_from([0.1, 0.5, 1, 25]),
)
def test_any_table_keeps_its_epsilon_and_is_rebuilt_from_its_name(choice, epsilon, low, steps, step):
    mechanism = choose_mechanism(choice, epsilon, Scale(low, low + steps * step, step))
    assert as_typed(epsilon * 0.999999) < mechanism.table.epsilon <= as_typed(epsilon)
    assert mechanism_named(mechanism.name) == mechanism
    assert (mechanism.columns_of(mechanism.reports) == np.arange(len(mechanism.reports))).all()


@pytest.mark.parametrize("epsilon", [0.5, 5, 100])
def test_laplace_is_the_studys(epsilon):
    mechanism = choose_mechanism("laplace", epsilon, HALVES)
    noise = mechanism.reports - 3
    chances = mechanism.table.chances[5]
    assert chances @ noise == pytest.approx(0, abs=1e-3)
    assert math.sqrt(chances @ noise**2) == pytest.approx(math.sqrt(2) * 4.5 / epsilon, rel=0.002)


def test_default_uses_more_bins_as_epsilon_grows():
    bins = [len(choose_mechanism("auto", epsilon, HALVES).reports) for epsilon in (0.5, 2, 5, 10)]
    assert bins == sorted(bins) and bins[0] == 2 and bins[-1] == 10


def test_sampler_follows_the_table():
    weights = choose_mechanism("auto", 3, HALVES).table
    levels = np.arange(200_000) % 10
    counts = np.zeros(weights.chances.shape)
    np.add.at(counts, (levels, weights.sample(levels, np.random.default_rng(0).bytes)), 1)
    np.testing.assert_allclose(counts / 20_000, weights.chances, atol=0.012)


@pytest.mark.parametrize(
    ("first", "rest", "report"), [(0, 0, 0), (0, 1, 1), (2**32 - 1, 2**40 - 2, 1), (2**32 - 1, 2**40 - 1, 2)]
)
def test_sampler_is_exact_for_the_smallest_weights(first, rest, report):
    draws = iter([first.to_bytes(4, "little"), rest.to_bytes(6)])
    weights = WeightTable([[1, 2**72 - 2, 1]] * 2, 72)
    assert weights.sample(np.array([1]), lambda size: next(draws)) == [report]


def test_reports_are_sorted_and_carry_nothing_else():
    reports = hushrec.perturb(RATINGS.sort("rating"), 1, out="out.csv")
    assert reports.columns == ["user", "item", "report", "mechanism"]
    assert reports.equals(reports.sort("user", "item"))
    assert hushrec.read_ratings("out.csv").to_frame().equals(reports)


def test_a_report_is_never_drawn_again():
    first = hushrec.perturb(RATINGS[:3000], 1)
    hushrec.perturb(RATINGS[3500:], 2)
    edited = hushrec.perturb(RATINGS.with_columns(rating=6 - pl.col("rating")), 5, mechanism="laplace")
    assert edited.join(first, on=["user", "item"], how="semi", maintain_order="left").equals(first)
    assert sorted(edited["mechanism"].value_counts()["count"]) == [500, 500, 3000]
    assert not hushrec.perturb(RATINGS[:3000], 1, ledger="other").equals(first)


@pytest.mark.parametrize(
    ("ratings", "epsilon", "message"),
    [*[(RATINGS, epsilon, "--epsilon") for epsilon in (0, np.nan, np.inf)], (table("a,x,nan"), 1, "scale")],
)
def test_bad_input_is_refused_before_anything_is_spent(ratings, epsilon, message):
    with pytest.raises(HushrecError, match=message):
        hushrec.perturb(ratings, epsilon, out="out.csv")
    assert not list(Path().iterdir())


def test_wrong_ledgers_and_reports_as_input_are_refused():
    reports = hushrec.perturb(RATINGS, 1)
    with pytest.raises(HushrecError, match="already have noise"):
        hushrec.perturb(reports, 1)
    with pytest.raises(HushrecError, match="fixes the scale"):
        hushrec.perturb(RATINGS, 1, scale=(0, 5))
    with pytest.raises(HushrecError, match="damaged"):
        hushrec.perturb(RATINGS, 1, ledger=write("l", "{}"))


def test_another_spelling_gets_the_same_report():
    first = hushrec.perturb(table("ann@example.com,7,5"), 1, mechanism="laplace")
    again = hushrec.perturb(table("Ann@example.com,7,5 ann@example.com,7.0,5"), 1, mechanism="laplace")
    assert again["user"].to_list() == ["Ann@example.com", "ann@example.com"]
    assert set(again["report"]) == set(first["report"])
