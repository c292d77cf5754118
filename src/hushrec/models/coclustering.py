"""Co-clustering (George and Merugu, 2005)."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from hushrec.arrays import Array, Codes, Doubles, Floats
from hushrec.models.factors import Factors
from hushrec.models.protocol import TrainingSet
from hushrec.models.rows import Rows
from hushrec.models.threads import kernel, run_on_rows
from hushrec.settings import Settings

_RESTART_BUDGET = 20_000
_MOST_RESTARTS = 12


class CoClustering(Settings):
    """estimate = co-cluster mean + (user mean - its cluster's) + (item mean - its cluster's)

    A random start often fails on a handful of items, so small inputs get several, and the best fit is kept.
    """

    user_clusters: int = Field(default=3, ge=1, le=256)
    item_clusters: int = Field(default=3, ge=1, le=256)
    epochs: int = Field(default=20, ge=1, le=100_000)

    def fit(self, data: TrainingSet, seed: int) -> Factors:
        random = np.random.default_rng(seed)
        restarts = min(_MOST_RESTARTS, _RESTART_BUDGET // len(data.values))
        if restarts < 2:
            return self._fit_once(data, random)
        fits = (self._fit_once(data, random) for _ in range(restarts))
        return min(fits, key=lambda fit: np.square(fit.estimate(data.users, data.items) - data.values).sum())

    def _fit_once(self, data: TrainingSet, random: np.random.Generator) -> Factors:
        users, items = _Side(data.by_user, self.user_clusters, random), _Side(data.by_item, self.item_clusters, random)
        tallies = items.tally(users)
        for _ in range(self.epochs):
            both, of_users, of_items = _averages(tallies, items, data.mean)
            offsets = both - of_users[:, None] - of_items
            users.reassign(users.tally(items), offsets)
            tallies = items.tally(users)
            items.reassign(tallies, offsets.T)
        both, of_users, of_items = _averages(tallies, items, data.mean)
        biases = users.means - of_users[users.clusters], items.means - of_items[items.clusters]
        parts = (*biases, np.eye(self.user_clusters)[users.clusters], both.T[items.clusters])
        fitted = Factors.trained(data, *(part.astype(np.float32) for part in parts))
        return replace(fitted, mean=0.0, needs_both=True, tells_items_apart=False)


class _Side:
    def __init__(self, rows: Rows, count: int, random: np.random.Generator) -> None:
        self.rows, self.count = rows, count
        self.clusters = random.integers(count, size=len(rows))
        self.means = rows.sums(rows.values) / np.maximum(rows.counts, 1)

    def tally(self, other: "_Side") -> Doubles:
        """Per row and cluster of the other side: the count, the sum of ratings, and the sum of that side's means."""
        tallies = np.zeros((3, len(self.rows), other.count))
        run_on_rows(_tally, self.rows.starts, self.rows.columns, self.rows.values, other.clusters, other.means, tallies)
        return tallies

    def reassign(self, tallies: Doubles, offsets: Doubles) -> None:
        counts, sums, other_means = tallies
        residuals = sums - other_means - counts * self.means[:, None]
        costs = np.einsum("ro,co->rc", counts, offsets**2) - 2 * np.einsum("ro,co->rc", residuals, offsets)
        self.clusters = costs.argmin(axis=1)


def _averages(tallies: Doubles, items: _Side, mean: float) -> tuple[Doubles, Doubles, Doubles]:
    """The mean rating in each co-cluster, user cluster and item cluster."""
    counts, sums = (
        np.array([np.bincount(items.clusters, column, items.count) for column in part.T]) for part in tallies[:2]
    )

    def average(axis: tuple[int, ...]) -> Doubles:
        return np.where(counts.sum(axis) > 0, sums.sum(axis) / np.maximum(counts.sum(axis), 1), mean)

    return average(()), average((1,)), average((0,))


@kernel
def _tally(
    first: int, last: int, starts: Array, columns: Codes, values: Floats, clusters: Array, means: Doubles, out: Doubles
) -> None:
    for row in range(first, last):
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            column = np.uint32(columns[entry])
            cluster = np.uint32(clusters[column])
            out[0, row, cluster] += 1
            out[1, row, cluster] += values[entry]
            out[2, row, cluster] += means[column]
