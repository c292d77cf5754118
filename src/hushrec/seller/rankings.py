"""Ranking systems: how an item's ratings become one score."""

from typing import Protocol, runtime_checkable

import numpy as np
from pydantic import Field

from hushrec.arrays import Array, Doubles
from hushrec.data.ratings import Ratings
from hushrec.errors import HushrecError, quote
from hushrec.settings import Settings


@runtime_checkable
class Ranking(Protocol):
    def rank(self, ratings: Ratings) -> Array:
        """A score on `ratings.scale` for each of `ratings.items.ids`."""


class Average(Settings):
    """The mean rating."""

    def rank(self, ratings: Ratings) -> Doubles:
        return np.bincount(ratings.items.codes, ratings.values) / np.bincount(ratings.items.codes)


class Reputation(Settings):
    """A mean weighted by each rater's reputation (Saude, Ramos and others, ICDM 2017).

    With ratings mapped into (0, 1], reputation = 1 - strictness * the rater's mean distance from the rankings.
    Rankings and reputations are found in turn until the rankings settle.
    """

    strictness: float = Field(default=0.3, ge=0, le=1)

    def rank(self, ratings: Ratings) -> Doubles:
        users, items, scale = ratings.users.codes, ratings.items.codes, ratings.scale
        floor, width = scale.low - scale.step, scale.span + scale.step
        values = (ratings.values - floor) / width
        counts = np.bincount(users)
        weights, rankings = np.ones(len(values)), np.zeros(len(ratings.items.ids))
        for _ in range(1000):
            before, rankings = rankings, np.bincount(items, weights * values) / np.bincount(items, weights)
            if np.abs(rankings - before).max() < 1e-9:
                break
            weights = (1 - self.strictness * np.bincount(users, np.abs(values - rankings[items])) / counts)[users]
        return floor + rankings * width


RANKINGS: dict[str, type[Average | Reputation]] = {"average": Average, "reputation": Reputation}


def resolve_ranking(ranking: str | Ranking) -> Ranking:
    chosen = RANKINGS[ranking.lower()]() if isinstance(ranking, str) and ranking.lower() in RANKINGS else ranking
    if isinstance(chosen, type) or not isinstance(chosen, Ranking):
        raise HushrecError(
            f"--ranking is {' or '.join(RANKINGS)}, or an object with rank(ratings); not {quote(ranking)}."
        )
    return chosen


def ranking_name(ranking: Ranking) -> str:
    changed = ranking.model_dump(exclude_defaults=True) if isinstance(ranking, Settings) else {}
    return " ".join([type(ranking).__name__.lower(), *(f"{name}={value}" for name, value in changed.items())])
