"""What the default model promises beyond the conformance suite."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from helpers import hold_out, items, publication, rmse, small_world, table, two_camps, write
from hypothesis import given
from hypothesis import strategies as st

import hushrec
from hushrec.data.generated import generate
from hushrec.data.ratings import merge
from hushrec.evaluation.parties import deal
from hushrec.market.evidence import MOST_PULL
from hushrec.models import Rows
from hushrec.models.auto.gibbs import Observations, RowPriors, draw_rows
from hushrec.models.simd import padded
from hushrec.privacy.mechanisms import choose_mechanism
from hushrec.privacy.reports import draw_reports
from hushrec.seller.simulation import simulate_exact, simulate_private

WORLD = generate(users=3000, items=300, ratings=60_000, seed=4)
TRAIN, TEST = hold_out(hushrec.read_ratings(WORLD.ratings))
OWN, SHARES = deal(TRAIN, 19, np.random.default_rng(1))
HONEST = [simulate_exact(share, seller) for seller, share in SHARES.items()]


@cache
def trained():
    return hushrec.train(TRAIN)


@cache
def error_alone():
    return rmse(hushrec.train(OWN), TEST)


def changed(file, **columns):
    return replace(file, items=file.items.with_columns(**columns))


def favourite_share(model):
    """How much of each list is from the category that the shopper picks most."""
    picked = TRAIN.to_frame().join(WORLD.catalog, on="item")
    favourite = picked.group_by("user").agg(favourite=pl.col("category").mode().sort().first())
    lists = model.recommend().join(WORLD.catalog, on="item").join(favourite, on="user")
    return (lists["category"] == lists["favourite"]).mean()


@pytest.mark.parametrize("size", [16, 32])
def test_a_draw_comes_from_the_exact_posterior(size):
    random, copies, length = np.random.default_rng(0), 20_000, 70
    others, values, roots = (
        padded(random.normal(0, 0.3, (length, size))),
        random.normal(size=length),
        random.random(length),
    )
    rows = Rows.from_sorted(
        np.repeat(np.arange(copies), length),
        np.tile(np.arange(length), copies),
        np.tile(values, copies),
        (copies, length),
    )
    matrix, pull = np.eye(size, dtype=np.float32) + 0.1, random.normal(size=size)
    priors = RowPriors(
        matrix, np.full(copies, 3, np.float32), padded(np.tile(pull, (copies, 1))), np.full(copies, 2, np.float32)
    )
    seen = Observations(rows, rows.holding(np.tile(roots, copies)))
    posterior = draw_rows(seen, others, np.ones(length, np.float32), priors, 5)

    design, targets = (
        np.column_stack([np.ones(length), others[:, 1:]]) * roots[:, None],
        (values - others[:, 0]) * roots,
    )
    covariance = np.linalg.inv(2 * design.T @ design + matrix + np.diag(3 * (np.arange(size) == 0)))
    np.testing.assert_allclose(posterior.means[0], covariance @ (2 * design.T @ targets + pull), atol=1e-4)
    np.testing.assert_allclose(np.cov(posterior.draws.T), covariance, atol=0.05 * covariance.max())
    assert posterior.squares[7] == pytest.approx(np.sum((targets - design @ posterior.draws[7]) ** 2), rel=1e-3)


def test_recovers_planted_tastes_better_than_the_classic_models():
    assert rmse(trained(), TEST) < min(rmse(hushrec.train(TRAIN, name), TEST) for name in ("baseline", "svd")) - 0.01


@pytest.mark.parametrize("ratings", [300, 1500])
def test_does_not_lose_to_baseline_on_little_data(ratings):
    errors = []
    for seed in range(5):
        everything = hushrec.read_ratings(generate(users=150, items=80, ratings=5000, seed=seed).ratings)
        kept = np.random.default_rng(seed).permutation(len(everything)) < ratings
        errors.append(
            [rmse(hushrec.train(everything.take(kept), name), everything.take(~kept)) for name in ("auto", "baseline")]
        )
    auto, baseline = np.mean(errors, axis=0)
    assert auto < baseline


def test_intervals_hold_nine_ratings_in_ten():
    answers = trained().predict(TEST.users, TEST.items, intervals=True)
    assert (
        0.88
        <= ((answers["low"].to_numpy() <= TEST.values) & (TEST.values <= answers["high"].to_numpy())).mean()
        <= 0.92
    )
    assert answers["estimate"].is_between(answers["low"], answers["high"]).all()
    with pytest.raises(hushrec.HushrecError, match="no intervals"):
        hushrec.train(two_camps(), "svd").predict("u0", "x", intervals=True)


def test_lists_follow_what_shoppers_pick_and_like():
    assert favourite_share(trained()) > 2 * favourite_share(hushrec.train(TRAIN, "svd"))
    assert trained().recommend(explain=True)["estimate"].mean() > TRAIN.values.mean() + 0.2


def test_explains_by_an_item_that_the_shopper_has():
    rows = [(f"{kind}{n}", f"{kind}-{item}", 5) for kind in ("tea", "bike") for n in range(40) for item in "ab"]
    model = hushrec.train(table(rows))
    lists = model.recommend(["new", "nobody"], rated=table("new,tea-a,5 new,bike-b,5"), explain=True)
    assert dict(lists.filter(user="new").select("item", "because").rows()) == {"tea-b": "tea-a", "bike-a": "bike-b"}
    assert lists.filter(user="nobody")["because"].is_null().all()


def test_similar_items_share_a_category():
    categories = trained().similar("item-3", 10).join(WORLD.catalog, on="item")["category"]
    assert (categories == "camping").sum() >= 8


def test_learns_lists_from_events_alone():
    model = hushrec.train(events=TRAIN.to_frame().select("user", "item"))
    model.save("m")
    assert favourite_share(hushrec.load("m")) > 0.6
    assert model.recommend().join(TRAIN.to_frame(), on=["user", "item"]).is_empty()
    assert model.recommend(rated=table("new,item-3,5"), explain=True).height == 10
    with pytest.raises(hushrec.HushrecError, match="estimates no ratings"):
        model.predict("shopper-1", "item-1")


def test_a_purchase_outweighs_a_click():
    rows = [
        (f"{kind}{n}", f"{kind}-{item}", "purchase") for kind in ("tea", "bike") for n in range(40) for item in "ab"
    ]
    rows += [
        ("me", "tea-a", "Click"),
        ("me", "bike-a", "click"),
        ("me", "bike-a", "purchase"),
        ("me", "tea-b", "impression"),
    ]
    model = hushrec.train(table("tea0,tea-a,4"), events=pl.DataFrame(rows, ["user", "item", "type"], orient="row"))
    assert model.recommend("me")["item"].to_list() == ["bike-b", "tea-b"]


def test_events_from_the_command_line(command):
    write("events.csv", "visitorid,itemid,event\n1,x,view\n1,y,transaction\n2,x,addtocart\n")
    command("train --events events.csv --out m")
    assert command("recommend m --user 2 --explain").out.splitlines()[1].startswith("2,1,y,")
    assert "3 pairs" in command("inspect m").out
    assert "ratings only" in command("train --events events.csv --model svd --out m", fails=True).err
    assert "no ratings" in command("train --out m", fails=True).err


def test_reports_count_by_their_epsilon():
    random = np.random.default_rng(9)
    group = random.integers(3, size=len(TRAIN))
    clear = TRAIN.take(group == 0)
    noisy = [
        draw_reports(TRAIN.take(group == n), choose_mechanism("auto", e, TRAIN.scale), random)
        for n, e in ((1, 0.05), (2, 4))
    ]
    alone = rmse(hushrec.train(clear), TEST)
    assert rmse(hushrec.train(merge([clear, noisy[0]])), TEST) < alone + 0.005
    assert rmse(hushrec.train(merge([clear, *noisy])), TEST) < alone - 0.01


def test_item_details_place_an_item_that_nobody_rated():
    catalog = pl.concat([WORLD.catalog, items("novel", title=["Generated camping item"], category=["camping"])])
    model = hushrec.train(TRAIN, items=catalog)
    assert model.recommend("shopper-1", only=["novel"])["basis"].to_list() == ["content"]
    assert set(model.similar("novel", 5).join(catalog, on="item")["category"]) == {"camping"}


def test_sellers_help_and_liars_do_not_undo_it():
    gain = error_alone() - rmse(hushrec.train(OWN, publications=HONEST), TEST)
    liars = [changed(file, rating=6 - pl.col("rating"), count=100 * pl.col("count")) for file in HONEST[-4:]]
    model = hushrec.train(OWN, publications=HONEST[:-4] + liars)
    assert gain > 0.01
    assert error_alone() - rmse(model, TEST) > 0.7 * gain
    sellers = model.state.summary.sellers
    assert all(seller.weight == 0 and "disagrees" in str(seller) for seller in sellers[-4:])
    assert all(seller.weight > 0.6 for seller in sellers[:-4])


def test_private_publications_help():
    random = np.random.default_rng(2)
    files = [simulate_private(share, seller, TRAIN.items.ids, random) for seller, share in SHARES.items()]
    assert rmse(hushrec.train(OWN, publications=files), TEST) < error_alone() - 0.004


@pytest.mark.parametrize("kind", ["random", "lazy", "noise"])
def test_useless_publications_cost_nothing(kind):
    random = np.random.default_rng(3)
    files = {
        "random": [changed(file, rating=random.uniform(1, 5, len(file.items))) for file in HONEST],
        "lazy": [changed(file, rating=5.0) for file in HONEST],
        "noise": [simulate_private(share, seller, TRAIN.items.ids, random, 0.01) for seller, share in SHARES.items()],
    }[kind]
    assert rmse(hushrec.train(OWN, publications=files), TEST) < error_alone() + 0.002


def test_one_sellers_pull_on_an_item_is_bounded():
    seller = simulate_exact(TRAIN, "pusher")
    targets = seller.items.sort("rating")["item"][:3].to_list()
    pushed = pl.col("item").is_in(targets)
    pusher = changed(
        seller,
        rating=pl.when(pushed).then(5.0).otherwise("rating"),
        count=pl.when(pushed).then(10**10).otherwise("count"),
    )
    silent = replace(seller, items=seller.items.filter(~pushed))
    without, with_push = (
        hushrec.train(OWN, publications=[file]).predict("nobody", targets)["estimate"] for file in (silent, pusher)
    )
    assert (with_push - without).max() < MOST_PULL


def test_a_new_item_follows_its_sellers_figure():
    files = [publication([("fine", 4.8, 200), ("poor", 1.5, 200), ("unsure", 4.8, 1)])]
    model = hushrec.train(TRAIN, publications=files)
    fine, unsure, poor = model.predict("shopper-1", ["fine", "unsure", "poor"])["estimate"]
    assert fine > unsure > poor
    assert model.recommend("shopper-1", only=["poor", "unsure", "fine"])["item"][0] == "fine"


def test_pairs_link_items_that_the_marketplace_never_saw_together():
    own = table([(f"u{n}", f"{kind}-{'ab'[n // 3 % 2]}", 4) for n, kind in enumerate(["tea", "bike", "book"] * 10)])
    theirs = table(
        [(f"{kind}{n}", f"{kind}-{item}", 4) for kind in ("tea", "bike", "book") for n in range(20) for item in "ab"]
    )
    model = hushrec.train(own, publications=[simulate_exact(hushrec.read_ratings(theirs), "s", 5, pairs=True)])
    assert model.recommend(["u0", "u1", "u5"], 1)["item"].to_list() == ["tea-b", "bike-b", "book-a"]


def test_invented_pairs_cannot_put_an_item_on_every_list():
    names = [name for name in TRAIN.items.ids if name != "item-299"]
    file = publication(
        [(name, 4.0, 10**9) for name in (*names, "item-299")],
        pairs=[{"item": "item-299", "other": name, "count": 10**9} for name in names],
    )
    lists = hushrec.train(OWN, publications=[file]).recommend()
    assert lists.filter(item="item-299").height < 0.05 * lists["user"].n_unique()


def test_a_short_honest_list_cannot_carry_an_unrated_item_into_every_list():
    own = small_world().ratings.sample(600, seed=0)
    best = own.group_by("item").agg(pl.col("rating").mean(), pl.len()).sort("len", "item").tail(10)
    pushing = publication([*((item, rating, 10**6) for item, rating, _ in best.rows()), ("junk", 5, 10**6)])
    lists = hushrec.train(own, publications=[pushing]).recommend(n=5)
    assert len(lists.filter(item="junk")) < 0.1 * lists["user"].n_unique()


def test_a_repeated_event_has_its_earliest_time_in_any_order():
    rows = pl.DataFrame({"user": "a", "item": "x", "interaction": ["buy", "view", "buy"], "time": [3e9, 1e9, 2e9]})
    assert [hushrec.read_events(frame).times()[0] for frame in (rows, rows.reverse())] == [2e9, 2e9]


def test_a_model_of_events_scores_a_newcomer_from_events():
    events = small_world().ratings.select("user", "item")
    model, own = hushrec.train(events=events), events.filter(user="shopper-50")
    assert model.recommend(rated=own).equals(model.recommend("shopper-50"))


def test_a_cap_counts_each_listed_value():
    world = small_world()
    catalog = world.catalog.with_columns(tags=pl.format("{}|shared", "item"))
    model = hushrec.train(world.ratings, items=catalog)
    assert len(model.recommend("shopper-50", max_per={"tags": 2})) == 2
    assert len(model.recommend("shopper-50", max_per={"category": 5}, within=model.filter(max_per={"tags": 2}))) == 2


_EXTREMES = st.sampled_from([-1e10, -1, 0, 1e-9, 3, 1e10])


@given(
    st.lists(st.tuples(_EXTREMES, _EXTREMES, st.sampled_from([1e-12, 1, 1e18])), min_size=1, max_size=40),
    st.sampled_from([1e-9, 0.01, 100, 1e12]),
)
def test_no_publication_that_is_accepted_can_break_training(figures, unit):
    rows = [
        dict(zip(("item", "weight", "sum", "variance"), (f"item-{n}", *row), strict=True))
        for n, row in enumerate(figures)
    ]
    try:
        extreme = publication([], items=rows, privacy={"mode": "private", "epsilon": 1, "delta": 1e-6, "unit": unit})
    except hushrec.HushrecError:
        return
    model = hushrec.train(small_world().ratings, publications=[extreme], settings={"sweeps": 10})
    assert model.recommend("shopper-50")["score"].is_finite().all()
