"""What each fold of an evaluation trains on, in each setting."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from hushrec.arrays import Mask
from hushrec.data.catalog import Catalog
from hushrec.data.ratings import Ratings, merge
from hushrec.evaluation.comparison_report import ALONE
from hushrec.evaluation.folds import Fold
from hushrec.evaluation.metrics import Tallies
from hushrec.evaluation.parties import party_of_each
from hushrec.market.recommender import Recommender
from hushrec.market.training import train
from hushrec.models import Model
from hushrec.models.protocol import can
from hushrec.privacy.mechanisms import choose_mechanism
from hushrec.privacy.reports import draw_reports
from hushrec.publication import Publication
from hushrec.seller.exact import DEFAULT_MIN_COUNT
from hushrec.seller.simulation import simulate_exact, simulate_private

WITH_PAIRS = "with exact publications and pairs"


def all_pairs(ratings: Ratings | None, events: Ratings | None) -> Ratings:
    """A pair is held out as a whole, so that its event cannot give its rating away."""
    parts = [] if ratings is None else [ratings]
    if events is not None:
        parts.append(events if ratings is None else events.take(events.places_in(ratings) < 0))
    return merge(parts)


Inputs = Callable[[], tuple[Ratings | None, list[Publication]]]


@dataclass(frozen=True)
class TrialData:
    everything: Ratings
    ratings: Ratings | None
    events: Ratings | None
    catalog: Catalog | None
    published: list[Publication]
    sellers: int
    epsilon: float
    seed: int

    def _rows_of(self, part: Ratings | None, rows: Mask) -> Ratings | None:
        return part and part.take(rows[part.places_in(self.everything)])

    def fold(self, number: int, training: Mask, test: Mask) -> tuple[Fold, dict[str, Inputs]]:
        """The fold, and for each setting the ratings and publications to train on. All come from training rows."""
        everything = self.everything
        has_rating = (
            np.zeros(len(everything), bool) if self.ratings is None else everything.places_in(self.ratings) >= 0
        )
        rated = has_rating & everything.clear
        party = party_of_each(len(everything), self.sellers, np.random.default_rng([self.seed, number, 3]))
        fold = Fold(
            everything, rated, training & ((party == self.sellers) | ~rated), test & everything.clear, self.seed
        )
        own = self._rows_of(self.ratings, fold.own)

        def shares() -> Iterator[tuple[Ratings, str]]:
            return (
                (everything.take(training & rated & (party == seller)), f"seller-{seller + 1}")
                for seller in range(self.sellers)
            )

        def private() -> list[Publication]:
            random = np.random.default_rng([self.seed, number, 1])
            listed = self.catalog.items if self.catalog else everything.items.ids
            return [simulate_private(share, seller, listed, random) for share, seller in shares()]

        def exact(*, pairs: bool) -> list[Publication]:
            return [simulate_exact(share, seller, DEFAULT_MIN_COUNT, pairs=pairs) for share, seller in shares()]

        settings: dict[str, Inputs] = {ALONE: lambda: (own, [])}
        if self.published:
            settings["with publications"] = lambda: (own, self.published)
        if self.sellers:
            settings["with private publications"] = lambda: (own, private())
            settings["with exact publications"] = lambda: (own, exact(pairs=False))
            settings[WITH_PAIRS] = lambda: (own, exact(pairs=True))
        if own and own.clear.any():
            settings[f"local privacy at epsilon {self.epsilon:g}"] = lambda: (self._reported(own, number), [])
        return fold, {name: cache(inputs) for name, inputs in settings.items()}

    def _reported(self, own: Ratings, number: int) -> Ratings:
        mechanism = choose_mechanism("auto", self.epsilon, own.scale)
        random = np.random.default_rng([self.seed, number, 2])
        return merge([draw_reports(own.take(own.clear), mechanism, random), own.take(~own.clear)])

    def trained(self, fold: Fold, model: Model, inputs: Inputs) -> Recommender:
        ratings, publications = inputs()
        events = self._rows_of(self.events, fold.own) if can(model, "reads_evidence") or ratings is None else None
        return train(ratings, model, events=events, publications=publications, items=self.catalog, seed=self.seed)

    def score(self, fold: Fold, model: Model, inputs: Inputs) -> Tallies:
        return fold.score(self.trained(fold, model, inputs))
