"""From an evaluation's tallies to figures, a verdict and a page."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from hushrec.evaluation import plots
from hushrec.evaluation.folds import MOST_LISTED_USERS
from hushrec.evaluation.metrics import LIST_LENGTH, Estimate, Tallies
from hushrec.evaluation.report import Report, Section

ALONE, MEAN, BESTSELLER = "own data only", "mean", "bestseller"
Figures = dict[tuple[str, str], dict[str, Estimate]]

_NAMES = {
    "rmse": "RMSE",
    "mae": "MAE",
    "ndcg": f"nDCG@{LIST_LENGTH}",
    "precision": "Precision",
    "recall": "Recall",
    "coverage": "Coverage",
}
_BASELINES = {"rmse": (MEAN, "always answering the mean"), "ndcg": (BESTSELLER, "a bestseller list")}


def comparison_report(totals: dict[tuple[str, str], Tallies], method: str, sellers: int) -> Report:
    figures = {
        key: {
            metric: Estimate.of(sums, root=metric.startswith("rmse"))
            for metric, sums in sorted(tallies.items())
            if sums[1].any()
        }
        for key, tallies in totals.items()
    }
    results = pl.DataFrame(list(_rows(figures)), infer_schema_length=None)
    sections = [
        _table(results, "Estimated ratings", ["rmse", "mae"], "Lower is better."),
        _table(
            results,
            f"Top {LIST_LENGTH} lists",
            ["ndcg", "precision", "recall", "coverage"],
            "Higher is better. Coverage is the share of all items that some list shows.",
        ),
        _table(
            results,
            "New users",
            ["rmse_new_users", "ndcg_new_users"],
            "Users with no row in the marketplace's training data.",
        ),
        _table(
            results,
            "New items",
            ["rmse_new_items", "ndcg_new_items"],
            "Items with no row in the marketplace's training data.",
        ),
    ]
    notes = [
        method,
        "A list ranks every item that the user has not seen. A held-out event is relevant, and so is a held-out rating "
        f"in the top quarter of the scale. Lists are scored for at most {MOST_LISTED_USERS:,} users per fold.",
        "Ranges are 95% confidence intervals, with users as the independent units. A change is paired: it compares a "
        "model with the mean or the bestseller list, and another setting with the same model on its own data only.",
        f"Each training rating went to one of {sellers} simulated sellers or to the marketplace, which kept "
        f"{2 / (sellers + 2):.0%}. Real sellers have other customers than yours, and usually add less."
        if sellers
        else "Publications are used as given. Do not evaluate with ones made from these same ratings.",
    ]
    verdict = [*_best_models(figures), *_effects(figures)]
    if sellers:
        verdict.append(
            f"These figures are for a marketplace with {2 / (sellers + 2):.0%} of your ratings, whose lists also spend "
            "places on what users rated at a seller. To choose a model, run without --simulate-sellers."
        )
    return Report("Evaluation", verdict, [*filter(None, sections), Section("Method", notes)], results)


def _rows(figures: Figures) -> Iterator[dict[str, Any]]:
    for (model, setting), estimates in figures.items():
        for metric, estimate in estimates.items():
            versus = model if setting != ALONE else MEAN if metric.startswith(("rmse", "mae")) else BESTSELLER
            other = figures.get((versus, ALONE), {}).get(metric)
            row: dict[str, Any] = {"model": model, "setting": setting, "metric": metric, "mean": estimate.mean}
            row |= dict.fromkeys(("low", "high", "versus", "change", "change_low", "change_high"))
            if metric != "coverage":
                row["low"], row["high"] = estimate.interval
                if other is not None and other is not estimate:
                    change = estimate - other
                    row |= {"versus": f"{versus}, {ALONE}", "change": change.mean}
                    row["change_low"], row["change_high"] = change.interval
            yield row


def _table(results: pl.DataFrame, title: str, metrics: list[str], text: str) -> Section | None:
    rows: dict[tuple[str, str], dict[str, str]] = {}
    points: dict[str, dict[str, tuple[float, float, float]]] = {}
    for metric in metrics:
        kind = metric.partition("_")[0]
        for row in results.filter(metric=metric).iter_rows(named=True):
            cells = rows.setdefault((row["model"], row["setting"]), {"Model": row["model"], "Setting": row["setting"]})
            cells[_NAMES[kind]] = f"{row['mean']:.4f}"
            if kind in _BASELINES and row["change"] is not None:
                cells[f"Change in {_NAMES[kind]}"] = (
                    f"{row['change']:+.4f} ({row['change_low']:+.4f} to {row['change_high']:+.4f})"
                )
            if metric in _BASELINES:
                label = row["model"] if row["setting"] == ALONE else f"{row['model']}, {row['setting']}"
                points.setdefault(_NAMES[kind], {})[label] = (row["mean"], row["low"], row["high"])
    if not rows:
        return None
    drawn = [plots.intervals(f"{name}, with 95% intervals", name, dots) for name, dots in points.items()]
    return Section(title, [text], pl.DataFrame(list(rows.values()), infer_schema_length=None), drawn)


def _judge(metric: str, change: Estimate) -> str:
    low, high = change.interval
    if low <= 0 <= high:
        return "not clearly different"
    return "better" if (change.mean < 0) == (metric == "rmse") else "worse"


def _best_models(figures: Figures) -> Iterator[str]:
    for metric, (baseline, words) in _BASELINES.items():
        scores = {
            model: found[metric] for (model, setting), found in figures.items() if setting == ALONE and metric in found
        }
        if baseline not in scores:
            continue
        plain = scores.pop(baseline)
        best, *others = sorted(scores, key=lambda model: scores[model].mean * (1 if metric == "rmse" else -1))
        judged, job = _judge(metric, scores[best] - plain), "estimating ratings" if metric == "rmse" else "lists"
        line = (
            f"For {job}, run {best}."
            if judged == "better"
            else f"For {job}, no model clearly beats {words}. The best is {best}."
        )
        line += f" Its {_NAMES[metric]} is {scores[best].mean:.3f}, against {plain.mean:.3f} for {words}."
        if others:
            clear = "clearly ahead of" if _judge(metric, scores[best] - scores[others[0]]) == "better" else "level with"
            line += f" It is {clear} {others[0]}, at {scores[others[0]].mean:.3f}."
        yield line


def _effects(figures: Figures) -> Iterator[str]:
    candidates = [model for model, setting in figures if setting == ALONE and model not in (MEAN, BESTSELLER)]
    model = min(candidates, key=lambda name: getattr(figures[name, ALONE].get("rmse"), "mean", 0))
    settings = [setting for name, setting in figures if name == model and setting != ALONE]
    for setting in settings:
        changes = {
            metric: figures[model, setting][metric] - figures[model, ALONE][metric]
            for metric in _BASELINES
            if metric in figures[model, setting]
        }
        told = " and ".join(
            f"{_NAMES[metric]} by {change.mean:+.4f} ({_judge(metric, change)})" for metric, change in changes.items()
        )
        yield f"With {setting.removeprefix('with ')}, {model} changes its {told}."
    if not any("publications" in setting for setting in settings):
        yield "To see what sellers would add, run again with --publications DIR or --simulate-sellers 10."
