"""What locally private reports say about the ratings behind them, on the range 1 to 5."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hushrec.arrays import Array, Doubles
from hushrec.data.ratings import Ratings
from hushrec.privacy.mechanisms import Mechanism, mechanism_named
from hushrec.privacy.reports import by_mechanism

_CLEAR, _CLEAR_CELLS = "", 720
_ROUNDS = 50
_TYPICAL_MEAN, _TYPICAL_DEVIATION = 3.7, 1.0
_MOST_EVIDENCE = 2000


@dataclass(frozen=True)
class Denoised:
    expected: Doubles
    """The rating to expect behind each row. A model fitted to raw reports does worse than the mean."""
    reliability: Doubles | None = None
    """The share of the ratings' variance that each row keeps, or None if all are clear ratings."""


@dataclass(frozen=True)
class Mix:
    """How common each level is among the ratings, also among those behind reports."""

    shares: Doubles

    @classmethod
    def of(cls, tallies: Sequence[dict[str, Array]]) -> "Mix | None":
        """From the `tally` of each part of the ratings. None if there is no report."""
        names = sorted({name for part in tallies for name in part} - {_CLEAR})
        if not names:
            return None
        mechanisms = [mechanism_named(name) for name in names]
        size = max(mechanism.scale.n_levels for mechanism in mechanisms)
        *counts, fine = (np.sum([part[name] for part in tallies if name in part], axis=0) for name in (*names, _CLEAR))
        clear = np.bincount(np.rint(np.linspace(0, size - 1, len(fine))).astype(int), fine)
        chances = np.hstack([*(_chances(mechanism, size) for mechanism in mechanisms), np.eye(size)])
        return cls(_level_shares(np.linspace(1, 5, size), chances, np.concatenate([*counts, clear])))

    @property
    def levels(self) -> Doubles:
        return np.linspace(1, 5, len(self.shares))

    @property
    def variance(self) -> float:
        return float(self.shares @ (self.levels - self.shares @ self.levels) ** 2)


def tally(ratings: Ratings) -> dict[str, Array]:
    """How often each mechanism gave each report, and the true ratings on a fine grid."""
    counts = {
        mechanism.name: np.bincount(mechanism.columns_of(ratings.values[rows]), minlength=len(mechanism.reports))
        for mechanism, rows in by_mechanism(ratings)
    }
    clear = ratings.values if ratings.mechanisms is None else ratings.values[ratings.clear]
    cells = np.rint((clear - ratings.scale.low) * (_CLEAR_CELLS / ratings.scale.span)).astype(np.intp)
    return counts | {_CLEAR: np.bincount(cells, minlength=_CLEAR_CELLS + 1)}


def denoise(ratings: Ratings, mix: Mix | None = None) -> Denoised:
    """By default the mix is that of these ratings."""
    values = ratings.scale.to_standard(ratings.values)
    if mix is None and (ratings.mechanisms is None or (mix := Mix.of([tally(ratings)])) is None):
        return Denoised(values)
    shares, levels, reliability = mix.shares, mix.levels, np.ones(len(values))
    for mechanism, rows in by_mechanism(ratings):
        chances = _chances(mechanism, len(levels))
        expected = (shares * levels) @ chances / (shares @ chances)
        values[rows] = expected[mechanism.columns_of(ratings.values[rows])]
        reliability[rows] = np.clip(shares @ chances @ (expected - shares @ levels) ** 2 / mix.variance, 1e-9, 1)
    return Denoised(values, reliability)


def _chances(mechanism: Mechanism, levels: int) -> Doubles:
    """Its table, from the finest levels in use."""
    own_levels = np.rint(np.linspace(0, mechanism.scale.n_levels - 1, levels)).astype(int)
    return np.asarray(mechanism.table.chances[own_levels])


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
