"""Ramos, Boratto and Marras, "Private Preferences, Public Rankings", SIGIR 2025."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from hushrec.data import public
from hushrec.data.ratings import Ratings
from hushrec.evaluation.checkpoints import Checkpoints
from hushrec.evaluation.metrics import errors
from hushrec.evaluation.parties import deal
from hushrec.evaluation.report import Report
from hushrec.evaluation.splits import make_folds
from hushrec.evaluation.studies import fake_reviews
from hushrec.evaluation.studies.marketplace_report import marketplace_report
from hushrec.evaluation.studies.published import MARKETPLACE, MARKETPLACE_METHODS, MARKETPLACE_MODELS
from hushrec.evaluation.studies.summary import over_folds
from hushrec.files import PathLike
from hushrec.market.training import train
from hushrec.progress import track
from hushrec.publication import Publication
from hushrec.seller.simulation import simulate_exact, simulate_private

_ATTACKED = "ml-100k"


def run(out: PathLike | None, folds: int, seed: int) -> Report:
    data = {name: public.load_ratings(name) for name in dict.fromkeys(name for name, _ in MARKETPLACE)}
    masks = {name: make_folds(ratings, "random", folds, seed) for name, ratings in data.items()}
    checkpoints = Checkpoints(out, ("marketplace", folds, seed, *data.values()))

    def scenario(name: str, sellers: int, fold: int) -> dict[str, Any]:
        random = np.random.default_rng([seed, sellers, fold])
        training, test = (data[name].take(mask) for mask in masks[name][fold])
        rows = (
            fake_reviews.shifts(training, random)
            if not sellers
            else _scenario_rows(name, sellers, training, test, random, seed)
        )
        return {"rows": [{"data": name, "sellers": sellers or None, **row} for row in rows]}

    rows = []
    for key in track(
        [(*place, fold) for place in (*MARKETPLACE, (_ATTACKED, 0)) for fold in range(folds)], "Reproducing"
    ):
        rows += checkpoints.get(key, partial(scenario, *key))["rows"]
    report = marketplace_report(over_folds(rows), folds)
    if out is not None:
        report.save(out)
    checkpoints.clear()
    return report


def _scenario_rows(
    name: str, sellers: int, training: Ratings, test: Ratings, random: np.random.Generator, seed: int
) -> Iterator[dict[str, Any]]:
    own, shares = deal(training, sellers, random)
    published: dict[str, list[Publication]] = {"baseline": []}
    for ranking in MARKETPLACE_METHODS[1:]:
        published[ranking] = [simulate_exact(share, seller, 1, ranking) for seller, share in shares.items()]
    published["private"] = [
        simulate_private(share, seller, training.items.ids, random) for seller, share in shares.items()
    ]

    theirs = {
        (model, method): figure
        for model, figures in zip(MARKETPLACE_MODELS, MARKETPLACE[name, sellers], strict=True)
        for method, figure in zip(MARKETPLACE_METHODS, figures, strict=True)
    }
    extra = [(model, "private") for model in MARKETPLACE_MODELS] + [
        ("auto", method) for method in ("baseline", "average", "private")
    ]
    for model, method in (*theirs, *extra):
        estimates = train(own, model, publications=published[method], seed=seed).estimate(test.users, test.items)[0]
        error = errors(estimates, test.values)["rmse"]
        yield {
            "model": model,
            "setting": method,
            "metric": "rmse",
            "published": theirs.get((model, method)),
            "value": error,
        }
    for party, share in enumerate((*shares.values(), own), 1):
        for metric, size in (("users", len(share.users.ids)), ("items", len(share.items.ids)), ("ratings", len(share))):
            yield {"model": "party", "party": party, "metric": metric, "value": float(size)}
