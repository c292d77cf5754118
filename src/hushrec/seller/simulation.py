"""What a seller would publish, for studies. No ledger is touched, and simulated noise cannot be saved."""

import numpy as np
import polars as pl

from hushrec.data.ids import Ids
from hushrec.data.ratings import Ratings
from hushrec.privacy.budget import DEFAULT_DELTA, DEFAULT_EPSILON, check_epsilon
from hushrec.privacy.gaussian import SimulatedNoise, calibrate
from hushrec.publication import Private, Publication
from hushrec.seller.exact import ExactMode
from hushrec.seller.pairs import count_pairs
from hushrec.seller.private import as_published, noisy_totals, unit_on
from hushrec.seller.rankings import Ranking, resolve_ranking


def simulate_exact(
    ratings: Ratings, seller: str, min_count: int = 1, ranking: str | Ranking = "average", *, pairs: bool = False
) -> Publication:
    mode = ExactMode(min_count, resolve_ranking(ranking))
    names = pl.Series(ratings.items.ids.names, dtype=pl.String)
    shared = count_pairs(ratings.users.codes, ratings.items.codes, names, min_count) if pairs else None
    return Publication(seller, ratings.scale.bounds, mode.promise(), mode.figures(ratings), shared)


def simulate_private(
    ratings: Ratings, seller: str, catalog: Ids, random: np.random.Generator, epsilon: float = DEFAULT_EPSILON
) -> Publication:
    noise = SimulatedNoise(calibrate(check_epsilon(epsilon), DEFAULT_DELTA), random)
    totals = noisy_totals(ratings.take(ratings.items.codes_in(catalog) >= 0), catalog, noise)
    promise = Private(epsilon=epsilon, delta=DEFAULT_DELTA, noise="simulated", unit=unit_on(ratings.scale))
    return Publication(seller, ratings.scale.bounds, promise, as_published(totals))
