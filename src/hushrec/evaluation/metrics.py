"""Errors and list quality, kept per user so that two models can be compared on the same people."""

from dataclasses import dataclass

import numpy as np

from hushrec.arrays import Array, Codes, Doubles, Mask

LIST_LENGTH = 10
_Z_95 = 1.959964

Tallies = dict[str, Array]
"""For each metric, a row of sums and a row of counts, with a column per user."""


def tally(users: Array, values: Array, n_users: int, among: Mask | None = None) -> Array:
    if among is not None:
        users, values = users[among], values[among]
    return np.array([np.bincount(users, values, n_users), np.bincount(users, minlength=n_users)], np.float32)


def list_quality(lists: Codes, rows: Array, relevant: Codes) -> dict[str, Doubles]:
    """nDCG, precision and recall for each row of `lists`. Item `relevant[j]` is relevant to row `rows[j]`.

    Precision is out of the full length, however short a list is. A relevant item that cannot be listed is -1.
    """
    length = lists.shape[1]
    discounts = 1 / np.log2(np.arange(length) + 2)
    hits = (lists[rows] == relevant[:, None]) & (relevant[:, None] >= 0)
    wanted = np.bincount(rows, minlength=len(lists))
    found = np.bincount(rows, hits.any(axis=1), len(lists))
    ideal = np.cumsum(discounts)[np.clip(wanted, 1, length) - 1]
    return {
        "ndcg": np.bincount(rows, hits @ discounts, len(lists)) / ideal,
        "precision": found / length,
        "recall": found / np.maximum(wanted, 1),
    }


@dataclass(frozen=True)
class Estimate:
    """A figure, and how far each user moves it. Users are the independent units, as their ratings are not."""

    mean: float
    influence: Doubles

    @classmethod
    def of(cls, tallies: Array, *, root: bool = False) -> "Estimate":
        sums, counts = tallies.astype(np.float64)
        mean = sums.sum() / counts.sum()
        influence = (sums - mean * counts) / counts.sum()
        return cls(mean**0.5, influence / (2 * max(mean**0.5, 1e-12))) if root else cls(mean, influence)

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference."""
        return Estimate(self.mean - other.mean, self.influence - other.influence)

    @property
    def interval(self) -> tuple[float, float]:
        # Close to Student's t, with the usual correction of the variance.
        few_users = 1 + 2 / max(np.count_nonzero(self.influence) - 1.5, 0.25)
        margin = _Z_95 * few_users * float(np.sqrt(np.square(self.influence).sum()))
        return self.mean - margin, self.mean + margin


def errors(estimates: Array, truth: Array) -> dict[str, float]:
    return {"rmse": float(np.sqrt(np.mean((estimates - truth) ** 2))), "mae": float(np.mean(np.abs(estimates - truth)))}
