"""Limiting what any one customer can do to a seller's figures."""

import numpy as np

from hushrec.arrays import Array, Codes, Doubles
from hushrec.privacy.gaussian import GRID

UNIT = 0.5
"""The distance from a customer's usual rating, on the range 1 to 5, that weighs as much as having rated at all."""
RATINGS_NORM, PICKS_NORM = 0.9, 0.43
"""Where orders are published too, a customer's ratings and picks split the norm: the squares add up to under 1."""
_PUBLIC_MEAN = 3.8
_PUBLIC_MEAN_WEIGHT = 3


def bounded_contributions(customers: Codes, ratings: Doubles, norm: float = 1) -> Array:
    """A weight and a centred rating for each row, as integers. Each customer's have an L2 norm up to norm * GRID.

    `ratings` are on the range 1 to 5. A customer's numbers depend on that customer's rows and on nothing else.
    """
    usual = (np.bincount(customers, ratings) + _PUBLIC_MEAN_WEIGHT * _PUBLIC_MEAN) / (
        np.bincount(customers) + _PUBLIC_MEAN_WEIGHT
    )
    centred = (ratings - usual[customers]) / UNIT
    return _bounded(customers, np.array([np.ones_like(centred), centred]), norm)


def bounded_picks(customers: Codes) -> Array:
    """A weight for each row."""
    return _bounded(customers, np.ones((1, len(customers))), PICKS_NORM)


def _bounded(customers: Codes, values: Doubles, norm: float) -> Array:
    # A hair under the grid, so that no rounding error can carry a customer over it.
    factors = norm * GRID * (1 - 1e-9) / np.sqrt(np.bincount(customers, (values**2).sum(axis=0))[customers])
    return np.asarray(np.trunc(values * factors), np.int64)


def item_totals(contributions: Array, items: Codes, n_items: int) -> Array:
    totals = np.zeros((len(contributions), n_items), np.int64)
    for total, row in zip(totals, contributions, strict=True):
        np.add.at(total, items, row)
    return totals
