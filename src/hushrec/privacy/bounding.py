"""Limiting what any one customer can do to a seller's figures."""

import numpy as np

from hushrec.arrays import Array, Codes, Doubles
from hushrec.privacy.gaussian import GRID

UNIT = 0.5
"""The distance from a customer's usual rating, on the range 1 to 5, that weighs as much as having rated at all."""
_PUBLIC_MEAN = 3.8
_PUBLIC_MEAN_WEIGHT = 3


def bounded_contributions(customers: Codes, ratings: Doubles) -> Array:
    """A weight and a centred rating for each row, as integers. Each customer's have an L2 norm of at most GRID.

    `ratings` are on the range 1 to 5. A customer's numbers depend on that customer's rows and on nothing else.
    """
    usual = (np.bincount(customers, ratings) + _PUBLIC_MEAN_WEIGHT * _PUBLIC_MEAN) / (
        np.bincount(customers) + _PUBLIC_MEAN_WEIGHT
    )
    centred = (ratings - usual[customers]) / UNIT
    # A hair under the grid, so that no rounding error can carry a customer over it.
    weights = GRID * (1 - 1e-9) / np.sqrt(np.bincount(customers, 1 + centred**2)[customers])
    return np.trunc([weights, weights * centred]).astype(np.int64)


def item_totals(contributions: Array, items: Codes, n_items: int) -> Array:
    totals = np.zeros((2, n_items), np.int64)
    for total, row in zip(totals, contributions, strict=True):
        np.add.at(total, items, row)
    return totals
