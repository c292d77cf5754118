"""Bayesian matrix factorisation by Gibbs sampling, with a prior from traits and a noise level per user and item."""

from dataclasses import dataclass

import numpy as np

from hushrec.arrays import Array, Floats
from hushrec.models.auto.gibbs import Observations, Posterior, draw_rows
from hushrec.models.auto.priors import Prior
from hushrec.models.rows import Rows
from hushrec.progress import track

TYPICAL_PRECISION = 1.3
"""Of a rating's noise, when ratings have unit variance."""
NOISE_GUESS_WEIGHT = 30
"""How many ratings it takes for a row's own noise level to count as much as the typical one."""
LEAST_NOISE = 0.03
_BURN_IN, _TRIAL_END = 0.2, 0.4
_UNSETTLED_SWEEPS = 3


@dataclass(frozen=True)
class Averages:
    """A side's posterior means, over all of its rows. One with no rating has its prior's."""

    vectors: Floats
    precisions: Floats
    weights: Floats
    covariance: Array


class _Side:
    """The users or the items. Rows without ratings are left out, as they would only slow the chain down."""

    def __init__(
        self, seen: Observations, traits: Floats, size: int, typical: float, random: np.random.Generator
    ) -> None:
        self.seen, self.typical = seen, typical
        self.prior = Prior(traits, size)
        self.posterior = Posterior.empty(len(traits), size)
        self.posterior.draws[:, 1:] = 0.1 * random.standard_normal((len(traits), size - 1), np.float32)
        self.precisions = np.full(len(traits), typical, np.float32)
        # A report says little about how noisy its rater is.
        self._trust = (seen.rows.sums(seen.roots**2) / seen.rows.counts) ** 2
        self._sums = [np.zeros_like(part) for part in self._state()]
        self._added = 0

    def sweep(self, other: "_Side", random: np.random.Generator, *, settled: bool) -> None:
        pulls, precision = self.prior.draw(self.posterior.draws, random, settled=settled)
        key = int(random.integers(2**62))
        draw_rows(
            self.seen,
            other.posterior.draws,
            np.sqrt(other.precisions),
            self.precisions,
            pulls,
            precision,
            key,
            self.posterior,
        )
        counts = self.seen.rows.counts
        shape = NOISE_GUESS_WEIGHT + self._trust * counts
        rate = NOISE_GUESS_WEIGHT / self.typical + self._trust * (self.posterior.squares + LEAST_NOISE * counts)
        self.precisions = (2 * random.standard_gamma(shape / 2) / rate).astype(np.float32)

    def _state(self) -> tuple[Array, ...]:
        return self.posterior.means, self.precisions, self.prior.weights, self.prior.covariance

    def add(self) -> None:
        for summed, part in zip(self._sums, self._state(), strict=True):
            summed += part
        self._added += 1

    def averages(self, traits: Floats, rated: Array) -> Averages:
        means, precisions, weights, covariance = (summed / self._added for summed in self._sums)
        vectors, all_precisions = traits @ weights.astype(np.float32), np.full(len(traits), precisions.mean())
        vectors[rated], all_precisions[rated] = means, precisions
        return Averages(vectors, all_precisions, weights.astype(np.float32), covariance)


def sample(
    seen: Observations, traits: tuple[Floats, Floats], trial: Array, size: int, sweeps: int, random: np.random.Generator
) -> tuple[tuple[Averages, Averages], tuple[Averages, Averages]]:
    """The users' and the items' averages: at the end, and early on, while the entries in `trial` were left out."""
    rows = seen.rows
    rated = rows.counts > 0, np.bincount(rows.columns, minlength=rows.width) > 0
    places = (np.cumsum(rated[1]) - 1).astype(np.int32)
    compact = Rows(np.unique(rows.starts), places[rows.columns], rows.values, int(rated[1].sum()))
    whole, partial = Observations(compact, seen.roots), Observations(compact, seen.roots.copy())
    partial.roots[trial] = 0
    users = _Side(whole, traits[0][rated[0]], size, TYPICAL_PRECISION, random)
    items = _Side(whole.transposed, traits[1][rated[1]], size, 1, random)
    whole_by_item = items.seen
    users.seen, items.seen = partial, partial.transposed

    def averages() -> tuple[Averages, Averages]:
        return users.averages(traits[0], rated[0]), items.averages(traits[1], rated[1])

    for sweep in track(range(sweeps), "Training"):
        items.sweep(users, random, settled=sweep >= _UNSETTLED_SWEEPS)
        users.sweep(items, random, settled=sweep >= _UNSETTLED_SWEEPS)
        users.typical = float(users.precisions.mean())
        if sweep >= int(_BURN_IN * sweeps):
            users.add()
            items.add()
        if sweep == int(_TRIAL_END * sweeps):
            early = averages()
            users.seen, items.seen = whole, whole_by_item
    return averages(), early
