"""Whether a new model is fit to serve, judged on rows that were held out from a trial of it."""

from dataclasses import replace
from typing import Any

import numpy as np

from hushrec.arrays import Mask
from hushrec.evaluation.comparison_report import ALONE
from hushrec.evaluation.metrics import Estimate, Tallies
from hushrec.evaluation.trials import TrialData
from hushrec.market.recommender import Recommender
from hushrec.models import Auto

_FEWEST_ROWS = 200
_HELD_OUT, _MOST_HELD_OUT = 0.1, 20_000
_FEWEST_USERS = 20
_TOLERANCES = {"rmse": 0.02, "ndcg": 0.2}
"""How much worse than a rival, as a share of its figure, a model may surely be."""


def check(data: TrialData, current: Recommender | None, is_new: Mask) -> dict[str, Any]:
    """Held-out figures, and any `objections`. The current model is compared only on rows that it has not seen."""
    size = len(data.everything)
    if size < _FEWEST_ROWS:
        return {"objections": []}
    test = np.random.default_rng(data.seed).random(size) < min(_HELD_OUT, _MOST_HELD_OUT / size)
    fold, settings = data.fold(0, ~test, test)
    # A report's value is noise, but its item was still picked.
    fold = replace(fold, test=test)
    trial = data.trained(fold, Auto(), settings.get("with publications", settings[ALONE]))
    ours, simple = fold.score(trial), fold.score_mean() | fold.score_bestsellers()
    objections = _objections(ours, simple, "the mean rating and a bestseller list")
    if current is not None:
        unseen = replace(fold, test=test & is_new)
        objections += _objections(unseen.score(trial), unseen.score(current), "the current model")
    figures = {
        prefix + metric: estimate.mean
        for prefix, tallies in (("", ours), ("simple_", simple))
        for metric in _TOLERANCES
        if (estimate := _estimate(tallies, metric))
    }
    return figures | {"held_out": int(test.sum()), "objections": objections}


def _estimate(tallies: Tallies, metric: str, fewest: int = 1) -> Estimate | None:
    if metric not in tallies or np.count_nonzero(tallies[metric][1]) < fewest:
        return None
    return Estimate.of(tallies[metric], root=metric == "rmse")


def _objections(ours: Tallies, theirs: Tallies, rival: str) -> list[str]:
    objections = []
    for metric, tolerance in _TOLERANCES.items():
        one, other = _estimate(ours, metric, _FEWEST_USERS), _estimate(theirs, metric, _FEWEST_USERS)
        if one and other and (one - other if metric == "rmse" else other - one).interval[0] > tolerance * other.mean:
            objections.append(f"Its {metric} is {one.mean:.4f}, against {other.mean:.4f} for {rival}.")
    return objections
