import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import small_world, table
from hypothesis import given
from hypothesis import strategies as st

import hushrec
from hushrec.data.generated import generate
from hushrec.evaluation.metrics import Estimate, list_quality, tally
from hushrec.evaluation.splits import make_folds
from hushrec.models import Baseline

WORLD = small_world()
RATINGS = hushrec.read_ratings(WORLD.ratings)


class Interrupted(BaseException):
    pass


class Watched:
    """The baseline, which counts its fits and can stop a run."""

    fits, stop_at = 0, None

    def fit(self, data, seed):
        if Watched.fits == Watched.stop_at:
            raise Interrupted
        Watched.fits += 1
        return Baseline().fit(data, seed)


def figure(report, model, metric, setting="own data only"):
    return report.results.filter(model=model, metric=metric, setting=setting).row(0, named=True)


@given(st.sampled_from(["random", "user"]), st.integers(2, 7), st.integers(0, 99))
def test_folds_part_the_rows(split, folds, seed):
    masks = make_folds(RATINGS, split, folds, seed)
    assert all((train ^ test).all() for train, test in masks)
    assert sum(test.astype(int) for _, test in masks).max() == 1
    if split == "user":
        counts = np.array([np.bincount(RATINGS.users.codes[test], minlength=200) for _, test in masks])
        assert np.ptp(counts, axis=0).max() <= 1


def test_a_time_split_trains_on_the_past_only():
    times = RATINGS.times()
    assert all(times[train].max() < times[test].min() for train, test in make_folds(RATINGS, "time", 3, 0))
    with pytest.raises(hushrec.HushrecError, match="no time column"):
        hushrec.evaluate(WORLD.ratings.drop("time"), split="time")


def test_list_metrics():
    lists = np.array([[7, -1, -1], [1, 2, 3], [5, -1, -1]])
    quality = list_quality(lists, np.array([0, 0, 1, 1, 2]), np.array([4, -1, 2, 9, 5]))
    np.testing.assert_allclose(quality["precision"], [0, 1 / 3, 1 / 3])
    np.testing.assert_allclose(quality["recall"], [0, 0.5, 1])
    np.testing.assert_allclose(quality["ndcg"], [0, 1 / np.log2(3) / (1 + 1 / np.log2(3)), 1])


def test_intervals_allow_for_ratings_that_share_a_user():
    random, users, covered = np.random.default_rng(0), np.repeat(np.arange(100), 20), 0
    for _ in range(400):
        low, high = Estimate.of(tally(users, random.normal(size=100)[users] + random.normal(size=2000), 100)).interval
        covered += low <= 0 <= high
    assert 0.91 <= covered / 400 <= 0.98


def test_the_report_answers_all_three_questions(command):
    WORLD.ratings.write_csv("r.csv")
    out = command("evaluate r.csv --out report --folds 2 --simulate-sellers 4 --epsilon 1").out
    assert all(
        words in out for words in ("For estimating ratings", "With exact publications", "local privacy at epsilon 1")
    )
    results = pl.read_csv("report/results.csv")
    assert {"auto", "baseline", "svd", "mean", "bestseller"} == set(results["model"])
    assert {"rmse", "mae", "ndcg", "precision", "recall", "coverage", "rmse_new_users"} <= set(results["metric"])
    assert len(json.loads(Path("report/results.json").read_text())) == len(results)
    page = Path("report/report.html").read_text()
    assert "<svg" in page and "src=" not in page and "shopper-" not in page
    assert sorted(path.name for path in Path("report").iterdir()) == ["report.html", "results.csv", "results.json"]
    assert not Path("home").exists()


def test_nothing_from_a_test_fold_is_learned():
    """Ratings are pure noise and each item has few, so any leak into training or a publication would show."""
    random = np.random.default_rng(0)
    rows = [
        (f"u{user}", f"i{item}", random.choice([1, 5])) for item in range(400) for user in random.choice(100, 10, False)
    ]
    report = hushrec.evaluate(table(rows), ["auto", "svd"], simulate_sellers=1, folds=2)
    assert report.results.filter(metric="rmse")["mean"].min() > 1.98


def test_an_event_does_not_give_a_held_out_rating_away():
    alone = hushrec.evaluate(WORLD.ratings, "auto", folds=1)
    doubled = hushrec.evaluate(WORLD.ratings, "auto", events=WORLD.ratings.select("user", "item"), folds=1)
    assert figure(doubled, "auto", "ndcg")["mean"] == pytest.approx(figure(alone, "auto", "ndcg")["mean"])


def test_events_alone_give_list_figures():
    report = hushrec.evaluate(events=generate(1000, 60, 20_000).ratings.select("user", "item"), folds=2)
    assert "rmse" not in report.results["metric"]
    assert figure(report, "auto", "ndcg")["change_low"] > 0


def test_an_interrupted_run_resumes(monkeypatch):
    whole = hushrec.evaluate(WORLD.ratings, Watched(), folds=3)
    monkeypatch.setattr(Watched, "fits", 0)
    monkeypatch.setattr(Watched, "stop_at", 4)
    with pytest.raises(Interrupted):
        hushrec.evaluate(WORLD.ratings, Watched(), folds=3, out="report")
    Watched.stop_at = None
    assert hushrec.evaluate(WORLD.ratings, Watched(), folds=3, out="report").results.equals(whole.results)
    assert Watched.fits == 6


def test_other_data_does_not_resume(monkeypatch):
    monkeypatch.setattr(Watched, "fits", 0)
    monkeypatch.setattr(Watched, "stop_at", 2)
    with pytest.raises(Interrupted):
        hushrec.evaluate(WORLD.ratings, Watched(), folds=2, out="report")
    Watched.stop_at = None
    hushrec.evaluate(WORLD.ratings.with_columns(rating=6 - pl.col("rating")), Watched(), folds=2, out="report")
    assert Watched.fits == 2 + 4


def test_a_models_name_stays_text():
    page = hushrec.evaluate(WORLD.ratings, type("<b>x</b>", (Watched,), {})(), folds=1).to_html()
    assert "<b>x" not in page and "&lt;b&gt;x" in page


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"split": "week"}, "--split"),
        ({"folds": 0}, "--folds"),
        ({"epsilon": 0}, "psilon"),
        ({"models": "x"}, "no model"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(hushrec.HushrecError, match=cause):
        hushrec.evaluate(WORLD.ratings, **options)
