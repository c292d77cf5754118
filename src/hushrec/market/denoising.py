"""What locally private reports say about the ratings behind them, on the range 1 to 5."""

from dataclasses import dataclass

import numpy as np

from hushrec.arrays import Array, Doubles
from hushrec.data.ratings import Ratings
from hushrec.privacy.reports import by_mechanism

_ROUNDS = 50
_TYPICAL_MEAN, _TYPICAL_DEVIATION = 3.7, 1.0
_MOST_EVIDENCE = 2000


@dataclass(frozen=True)
class Denoised:
    expected: Doubles
    """The rating to expect behind each row. A model fitted to raw reports does worse than the mean."""
    reliability: Doubles | None = None
    """The share of the ratings' variance that each row keeps, or None if all are clear ratings."""
    variance: float | None = None
    """The variance of the ratings behind the reports."""


def denoise(ratings: Ratings) -> Denoised:
    values = ratings.scale.to_standard(ratings.values)
    groups = [
        (mechanism, rows, mechanism.columns_of(ratings.values[rows])) for mechanism, rows in by_mechanism(ratings)
    ]
    if not groups:
        return Denoised(values)
    levels = np.linspace(1, 5, max(mechanism.scale.n_levels for mechanism, _, _ in groups))
    # Each mechanism's chances from the finest levels in use, and how often it gave each report.
    tables = [
        mechanism.table.chances[np.rint((levels - 1) / 4 * (mechanism.scale.n_levels - 1)).astype(int)]
        for mechanism, _, _ in groups
    ]
    counts = [np.bincount(group[2], minlength=table.shape[1]) for group, table in zip(groups, tables, strict=True)]
    clear = np.bincount(np.rint((values[ratings.clear] - 1) / 4 * (len(levels) - 1)).astype(int), minlength=len(levels))
    shares = _level_shares(levels, np.hstack([*tables, np.eye(len(levels))]), np.concatenate([*counts, clear]))

    mean, reliability = shares @ levels, np.ones(len(values))
    variance = float(shares @ (levels - mean) ** 2)
    for (_, rows, columns), chances in zip(groups, tables, strict=True):
        expected = (shares * levels) @ chances / (shares @ chances)
        values[rows] = expected[columns]
        reliability[rows] = np.clip(shares @ chances @ (expected - mean) ** 2 / variance, 1e-9, 1)
    return Denoised(values, reliability, variance)


def _level_shares(levels: Doubles, chances: Doubles, counts: Array) -> Doubles:
    """How common each level is, by expectation-maximisation.

    Reports on bins of levels cannot tell those levels apart, so the start matters: the likeliest clipped bell curve.
    """
    edges = (levels[1:] + levels[:-1]) / 2
    means, deviations = (grid.reshape(-1, 1) for grid in np.meshgrid(np.linspace(0, 7, 57), np.geomspace(0.4, 3, 15)))
    below = 1 / (1 + np.exp(-1.702 * (edges - means) / deviations))  # within 0.01 of the normal curve
    curves = np.diff(below, prepend=0, append=1) + 1e-9
    prior = (means - _TYPICAL_MEAN) ** 2 / 2 + (np.log(deviations / _TYPICAL_DEVIATION) / 0.25) ** 2 / 2
    # Tempered, or the coarseness of the grid would outweigh the prior.
    evidence = counts * min(1, _MOST_EVIDENCE / counts.sum())
    shares = start = curves[np.argmax(np.log(curves @ chances) @ evidence - prior.ravel())]
    for _ in range(_ROUNDS):
        shares = shares * (chances @ (counts / (shares @ chances))) + len(levels) * start
        shares /= shares.sum()
    return np.asarray(shares)
