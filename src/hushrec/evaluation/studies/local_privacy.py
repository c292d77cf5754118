"""Canbay and Utku, "A Comparative Study for Privacy-Aware Recommendation Systems", 2024."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hushrec.arrays import Array
from hushrec.data import public
from hushrec.data.catalog import Catalog, read_catalog
from hushrec.data.ratings import Ratings
from hushrec.evaluation.checkpoints import Checkpoints
from hushrec.evaluation.metrics import errors
from hushrec.evaluation.report import Report
from hushrec.evaluation.splits import make_folds
from hushrec.evaluation.studies.local_privacy_report import local_privacy_report
from hushrec.evaluation.studies.published import LOCAL_EPSILONS, LOCAL_PRIVACY
from hushrec.evaluation.studies.summary import over_folds
from hushrec.files import PathLike
from hushrec.market.training import Diverged, train
from hushrec.privacy.mechanisms import choose_mechanism
from hushrec.privacy.reports import draw_reports
from hushrec.progress import track

EPSILONS = (*LOCAL_EPSILONS, "2", "1", "0.5")


def run(out: PathLike | None, folds: int, seed: int) -> Report:
    data = {name: public.load_ratings(name) for name in LOCAL_PRIVACY}
    books = read_catalog(public.load_books())
    masks = {name: make_folds(ratings, "random", folds, seed) for name, ratings in data.items()}
    checkpoints = Checkpoints(out, ("local-privacy", folds, seed, books.details, *data.values()))

    def scenario(name: str, epsilon: str, fold: int) -> dict[str, Any]:
        random = np.random.default_rng([seed, EPSILONS.index(epsilon), fold])
        training, test = (data[name].take(mask) for mask in masks[name][fold])
        noisy = {"noisy": _noised(test, epsilon, "laplace", random).values, "true": test.values}
        estimates = _estimates(name, epsilon, training, test, books, random, seed)
        return {"rows": [row for model, values in estimates for row in _rows(name, epsilon, model, values, noisy)]}

    rows = []
    for key in track(
        [(name, epsilon, fold) for name in data for epsilon in EPSILONS for fold in range(folds)], "Reproducing"
    ):
        rows += checkpoints.get(key, partial(scenario, *key))["rows"]
    report = local_privacy_report(over_folds(rows), folds)
    if out is not None:
        report.save(out)
    checkpoints.clear()
    return report


def _noised(ratings: Ratings, epsilon: str, mechanism: str, random: np.random.Generator) -> Ratings:
    return (
        ratings
        if epsilon == "none"
        else draw_reports(ratings, choose_mechanism(mechanism, float(epsilon), ratings.scale), random)
    )


def _estimates(
    name: str, epsilon: str, training: Ratings, test: Ratings, books: Catalog, random: np.random.Generator, seed: int
) -> Iterator[tuple[str, Array | None]]:
    # The study's models take the noisy numbers as if they were ratings.
    raw = replace(_noised(training, epsilon, "laplace", random), mechanisms=None)
    for model in LOCAL_PRIVACY[name]:
        try:
            items = books if model in ("content", "hybrid") else None
            yield model, train(raw, model, items=items, seed=seed).estimate(test.users, test.items)[0]
        except Diverged:
            yield model, None
    yield (
        "auto",
        train(_noised(training, epsilon, "auto", random), "auto", seed=seed).estimate(test.users, test.items)[0],
    )
    yield "mean", np.full(len(test), raw.values.mean())


def _rows(
    name: str, epsilon: str, model: str, estimates: Array | None, answers: dict[str, Array]
) -> Iterator[dict[str, Any]]:
    theirs = dict(zip(LOCAL_EPSILONS, LOCAL_PRIVACY[name].get(model, ()), strict=False)).get(epsilon)
    for against, values in answers.items():
        measured = {} if estimates is None else errors(estimates, values)
        for place, metric in enumerate(("rmse", "mae")):
            figure = theirs[place] if theirs and against == "noisy" else None
            yield {
                "data": name,
                "epsilon": epsilon,
                "model": model,
                "against": against,
                "metric": metric,
                "published": figure,
                "value": measured.get(metric),
            }
