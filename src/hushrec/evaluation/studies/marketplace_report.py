"""The marketplace study's table, plots and claims, beside ours."""

from collections.abc import Iterator

import polars as pl

from hushrec.evaluation import plots
from hushrec.evaluation.report import Report, Section
from hushrec.evaluation.studies.published import MARKETPLACE_MODELS
from hushrec.evaluation.studies.summary import cell, judged

_SCENARIO = ["data", "sellers", "model"]
_METHOD = (
    "With k - 1 sellers, each training rating goes to party i of k with chance 2i / (k(k + 1)). The last party is the "
    "marketplace. The baseline trains on its share alone. The other columns add each seller's publication: its average "
    "or reputation ranking of every item, as in the study, or our default private one. RMSE is over the test fold."
)
_DIFFERENCES = [
    "Where our gain exceeds the published one, we found no cause. The baselines agree, so the data, the split and the "
    "models do; the difference lies in how the representative users enter. We follow the paper's formula, "
    "floor(ranking + 0.5), although its worked example turns 4.2 into 5. Nothing was tuned to match.",
    "The study gives no strictness for the reputation ranking. We use 0.3, as third-party implementations do.",
    "The study's text and its own table disagree: the table gives a largest gain of 1.40%, not 1.57%, and mean gains "
    "of 0.40% for average and 0.42% for reputation, not 0.72% and 0.64%.",
]
_ATTACKS = (
    "The study cites, and does not test, that reputation resists fake and bribed reviewers. Attackers give the top "
    "rating to 30 poorly rated items of ML-100k; their number is a share of each item's raters. Throwaway accounts "
    "rate one item, a ring rates all 30, camouflaged accounts also rate 20 popular items as others do, and bribed "
    "reviewers change a real rating. The table gives the mean rise in stars."
)


def marketplace_report(results: pl.DataFrame, folds: int) -> Report:
    errors = results.filter(metric="rmse")
    ours = errors.pivot("setting", index=_SCENARIO, values="mean")
    shifts = (
        results.filter(metric="ranking_shift")
        .pivot("model", index=["setting", "share"], values="mean")
        .with_columns(resisted=1 - pl.col("reputation") / pl.col("average"))
    )
    shown = shifts.sort("setting", "share").select(
        attack="setting",
        attackers=_percent("share"),
        average="average",
        reputation="reputation",
        resisted=_percent("resisted"),
    )
    table = errors.with_columns(cell()).pivot("setting", index=_SCENARIO, values="cell")
    sections = [
        Section(
            "RMSE",
            [f"Mean ± deviation over {folds} folds, with the published figure in brackets.", _METHOD],
            table,
            list(_gain_plots(ours)),
        ),
        Section("Where and why we differ", _DIFFERENCES),
        Section("Fake reviewers", [_ATTACKS], shown),
        Section(
            "Users, items and ratings per party",
            ["The last party is the marketplace."],
            plots=list(_party_plots(results)),
        ),
    ]
    verdict = [*_claims(errors, ours.filter(pl.col("model").is_in(MARKETPLACE_MODELS)), shifts), _beyond(errors)]
    return Report("The marketplace study (Ramos, Boratto and Marras, 2025), reproduced", verdict, sections, results)


def _percent(column: str) -> pl.Expr:
    return pl.format("{}%", (100 * pl.col(column)).round().cast(int))


def _gain(method: str) -> pl.Expr:
    return 100 * (1 - pl.col(method) / pl.col("baseline"))


def _claims(errors: pl.DataFrame, ours: pl.DataFrame, shifts: pl.DataFrame) -> Iterator[str]:
    gaps = errors.filter(setting="baseline").select((pl.col("mean") - pl.col("published")).abs().max()).item()
    yield judged(gaps <= 0.01, "the published baselines can be reproduced", f"Ours lie within {gaps:.4f} of them.")
    gains = ours.select(*_SCENARIO, average=_gain("average"), reputation=_gain("reputation"))
    average, reputation = gains["average"].to_numpy(), gains["reputation"].to_numpy()
    wins = int((average > 0).sum())
    yield judged(
        wins >= 15, "the method wins 15 of the 18 scenarios", f"With averages it wins {wins} of {len(gains)} here."
    )
    rising = gains.group_by("data", "model").agg((pl.col("average").sort_by("sellers").diff().drop_nulls() > 0).all())[
        "average"
    ]
    yield judged(
        rising.all(),
        "the gain grows with the number of sellers",
        f"It rises at every step in {rising.sum()} of {len(rising)} series.",
    )
    largest = max(average.max(), reputation.max())
    yield judged(largest >= 1.57, "the gain reaches 1.57%", f"Our largest is {largest:.2f}%.")
    lead = average.mean() - reputation.mean()
    yield judged(
        lead > 0.04,
        "average beats reputation slightly",
        f"The mean gains are {average.mean():.2f}% and {reputation.mean():.2f}%. "
        "We ask for half of the claimed lead of 0.08 points.",
    )
    resisted = shifts["resisted"].to_numpy()
    yield judged(
        resisted.min() >= 0.5,
        "reputation resists fake and bribed reviewers",
        f"It undoes between {resisted.min():.0%} and {resisted.max():.0%} of what attackers do to the average. "
        "We ask for half.",
    )


def _beyond(errors: pl.DataFrame) -> str:
    largest = errors.filter(pl.col("sellers") == pl.col("sellers").max())
    auto = dict(largest.filter(model="auto").select("setting", "mean").iter_rows())
    return (
        f"Beyond the study: with {largest['sellers'][0]} sellers, auto scores {auto['average']:.4f} with averages, "
        f"{auto['private']:.4f} with private publications and {auto['baseline']:.4f} with none. "
        f"The best published figure is {largest['published'].drop_nulls().to_numpy().min():.4f}."
    )


def _gain_plots(ours: pl.DataFrame) -> Iterator[str]:
    for (data,), rows in ours.group_by("data", maintain_order=True):
        gains = rows.with_columns(gain=_gain("average")).pivot("model", index="sellers", values="gain")
        series = gains.drop("sellers").to_dict(as_series=False)
        yield plots.lines(
            f"Gain from sellers' averages, {data}", "Sellers", "Fall in RMSE, %", gains["sellers"].to_list(), series
        )


def _party_plots(results: pl.DataFrame) -> Iterator[str]:
    for (metric, data), rows in (
        results.filter(model="party").sort("metric", "data").group_by("metric", "data", maintain_order=True)
    ):
        sizes = rows.sort("sellers", "party").pivot("sellers", index="party", values="mean")
        series = {
            f"{sellers} sellers": values for sellers, values in sizes.drop("party").to_dict(as_series=False).items()
        }
        yield plots.lines(
            f"{str(metric).capitalize()} per party, {data}",
            "Party",
            str(metric).capitalize(),
            sizes["party"].to_list(),
            series,
        )
