"""The local privacy study's tables, plots and claims, beside ours."""

from collections.abc import Iterator

import polars as pl

from hushrec.evaluation import plots
from hushrec.evaluation.report import Report, Section
from hushrec.evaluation.studies.published import LOCAL_EPSILONS, LOCAL_PRIVACY
from hushrec.evaluation.studies.summary import cell, judged

_MOVIES, _BOOKS = LOCAL_PRIVACY
_AGAINST = {
    "true": "Scored against the true test ratings, which is what shoppers would feel.",
    "noisy": "Scored against test ratings that got the same noise, as in the study. Its figures are in brackets.",
}
_DIFFERENCES = [
    "The study's first table is only reproduced when the test ratings are noisy too. Most of its error at a small "
    "epsilon is then that noise, which no model can predict, so we also score against the true ratings.",
    "The study's co-clustering jumps at epsilon 100 because Surprise cuts ratings to integers. Ours does not.",
    "The study defines neither its three Goodbooks models nor their split. Ours are hybrid, svd and content, the last "
    "from titles, authors and tags, so that table cannot be expected to match.",
    "Our Laplace noise is drawn on a fine grid, and we train on the range 1 to 5 whatever the scale. auto is not in "
    "the study: it trains on reports from our default mechanism at the same epsilon, without item details.",
]


def local_privacy_report(results: pl.DataFrame, folds: int) -> Report:
    sections = [Section("Where and why we differ", _DIFFERENCES)]
    for (data, against), rows in results.group_by("data", "against", maintain_order=True):
        table = (
            rows.with_columns(cell())
            .pivot("model", index=["metric", "epsilon"], values="cell")
            .sort("metric", descending=True, maintain_order=True)
        )
        drawn = []
        for metric in ("rmse", "mae"):
            # Below the study's epsilons, noise in the test ratings would flatten every difference.
            grid = _grid(rows, metric=metric).filter(pl.col("epsilon").is_in(LOCAL_EPSILONS) | (against == "true"))
            series = grid.drop("epsilon").to_dict(as_series=False)
            drawn.append(
                plots.lines(
                    f"{metric.upper()} against {against} ratings",
                    "Epsilon (more private to the right)",
                    metric.upper(),
                    grid["epsilon"].to_list(),
                    series,
                )
            )
        text = [f"{_AGAINST[str(against)]} Mean ± deviation over {folds} folds."]
        sections.append(Section(f"{data}, against {against} ratings", text, table, drawn))
    return Report(
        "The local privacy study (Canbay and Utku, 2024), reproduced", list(_claims(results)), sections, results
    )


def _grid(results: pl.DataFrame, **wanted: str) -> pl.DataFrame:
    return results.filter(**wanted).pivot("model", index="epsilon", values="mean")


def _claims(results: pl.DataFrame) -> Iterator[str]:
    studied = results.filter(pl.col("published").is_not_null(), metric="rmse")
    gap = (
        studied.filter(pl.col("model") != "coclustering", data=_MOVIES)
        .select((pl.col("mean") - pl.col("published")).abs().max())
        .item()
    )
    yield judged(
        gap <= 0.04,
        "the first table can be reproduced",
        f"With noisy test ratings, and co-clustering aside, our RMSE lies within {gap:.3f} of it.",
    )
    # Between no noise and epsilon 100 the true step is smaller than chance moves it.
    falls = studied.group_by("data", "model").agg((pl.col("mean").diff().drop_nulls() > -0.002).all())["mean"]
    yield judged(falls.all(), "error falls as epsilon rises", f"It does in {falls.sum()} of {len(falls)} series.")
    for data, model in ((_MOVIES, "svdpp"), (_BOOKS, "hybrid")):
        winners = studied.filter(data=data).sort("mean", nulls_last=True).unique("epsilon", keep="first")
        best = dict(winners.select("epsilon", "model").iter_rows())
        others = [f"{best[epsilon]} at {epsilon}" for epsilon in LOCAL_EPSILONS if best[epsilon] != model]
        evidence = f"The best is {', '.join(others)}." if others else "It is at each of the study's epsilons."
        yield judged(not others, f"{model} is best at every epsilon on {data}", evidence)
    true = _grid(results, data=_MOVIES, against="true", metric="rmse").row(
        by_predicate=pl.col("epsilon") == "1", named=True
    )
    study = "diverges" if true["svd"] is None else f"scores {true['svd']:.3f}"
    yield (
        f"Beyond the study: against true ratings at epsilon 1 on {_MOVIES}, the study's method with svd {study}, "
        f"always answering the mean scores {true['mean']:.3f}, and auto scores {true['auto']:.3f}."
    )
