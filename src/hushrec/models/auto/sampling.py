"""Bayesian matrix factorisation by Gibbs sampling, with a prior from traits and a noise level per user and item."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from hushrec.arrays import Array, Codes, Floats, Mask
from hushrec.models.auto.gibbs import Observations, Posterior, RowPriors, draw_rows
from hushrec.models.auto.hearsay import Hearsay
from hushrec.models.auto.priors import Prior
from hushrec.models.rows import Rows
from hushrec.progress import track

TYPICAL_PRECISION = 1.3
"""Of a rating's noise, when ratings have unit variance."""
_NOISE_GUESS_WEIGHT = 30
"""How many ratings it takes for a row's own noise level to count as much as the typical one."""
_LEAST_NOISE = 0.03
_BURN_IN, _TRIAL_LENGTH, _FORGETTING = 0.2, 0.7, 0.1
"""Shares of the sweeps."""
_NEGLIGIBLE_TRIAL = 0.01
_UNSETTLED_SWEEPS = 3


@dataclass(frozen=True)
class Averages:
    """A side's posterior means, over all of its rows."""

    vectors: Floats
    precisions: Floats
    weights: Floats
    covariance: Array


class _Side:
    """The users or the items. Rows without ratings stay out of the chain, as they would only slow it down."""

    def __init__(
        self, seen: Observations, traits: Floats, rated: Mask, size: int, typical: float, hearsay: Hearsay | None = None
    ) -> None:
        self.typical = typical
        self._traits, self._rated, self._hearsay = traits, rated, hearsay
        self._prior = Prior(traits if rated.all() else traits[rated], size)
        self.posterior = Posterior.empty(len(seen.rows), size)
        self.precisions = np.full(len(seen.rows), typical, np.float32)
        self.look_at(seen)
        self._sums: dict[range, list[Array]] = {}

    def look_at(self, seen: Observations) -> None:
        self._seen, self._counts = seen, seen.roots.gathered(lambda block: block.sums(block.values > 0))
        # A report says little about how noisy its rater is.
        self._trust = (seen.roots.row_sums(2) / np.maximum(self._counts, 1)) ** 2

    def sweep(self, other: "_Side", random: np.random.Generator, *, settled: bool) -> None:
        pulls, precision = self._prior.draw(self.posterior.draws, random, settled=settled)
        anchors = np.zeros(len(pulls), np.float32)
        if self._hearsay:
            if settled:
                self._hearsay.calibrate(self.posterior.draws[:, 0])
            biases, anchors = self._hearsay.measurements(self._rated)
            pulls[:, 0] += anchors * biases
        priors, key = RowPriors(precision, anchors, pulls, self.precisions), int(random.integers(2**62))
        self.posterior = draw_rows(self._seen, other.posterior.draws, np.sqrt(other.precisions), priors, key)
        counts = self._counts
        shape = _NOISE_GUESS_WEIGHT + self._trust * counts
        rate = _NOISE_GUESS_WEIGHT / self.typical + self._trust * (self.posterior.squares + _LEAST_NOISE * counts)
        self.precisions = (2 * random.standard_gamma(shape / 2) / rate).astype(np.float32)

    def record(self, window: range) -> None:
        state = self.posterior.means, self.precisions, self._prior.weights, self._prior.covariance
        if window not in self._sums:
            self._sums[window] = [np.zeros_like(part) for part in state]
        for summed, part in zip(self._sums[window], state, strict=True):
            summed += part

    def averages(self, window: range) -> Averages:
        means, precisions, weights, covariance = (summed / len(window) for summed in self._sums[window])
        weights, unrated = weights.astype(np.float32), ~self._rated
        vectors, all_precisions = self._traits @ weights, np.full(len(unrated), precisions.mean())
        vectors[self._rated], all_precisions[self._rated] = means, precisions
        if self._hearsay:
            biases, anchors = self._hearsay.measurements(unrated)
            surprises = (biases - vectors[unrated, 0]) * anchors / (1 + anchors * covariance[0, 0])
            vectors[unrated] += np.outer(surprises, covariance[0])
        return Averages(np.asarray(vectors, np.float32), all_precisions, np.asarray(weights, np.float32), covariance)


def _compacted(rows: Rows, places: Codes) -> Rows:
    starts = np.append(rows.starts[:-1][rows.counts > 0], rows.size)
    return Rows(starts, places[rows.columns], rows.values, int(places[-1]) + 1)


def _holding(rows: Rows, other: Rows) -> Rows:
    return rows.holding(other.values)


def _without(roots: Rows, trial: Rows) -> Rows:
    values = roots.values.copy()
    for row, item in zip(trial.owners, trial.columns, strict=True):
        first, last = roots.starts[row : row + 2]
        values[first + np.searchsorted(roots.columns[first:last], item)] = 0
    return roots.holding(values)


def sample(
    seen: Observations, user_traits: Floats, item_traits: Floats, hearsay: Hearsay | None,
    trial: Rows, size: int, sweeps: int, random: np.random.Generator,
) -> tuple[tuple[Averages, Averages], tuple[Averages, Averages]]:  # fmt: skip
    """The users' and the items' averages: over the chain, and over its end, which leaves out the `trial`."""
    rows = seen.rows
    rated = rows.column_counts > 0
    places = (np.cumsum(rated) - 1).astype(np.int32)
    compact = rows.mapped(_compacted, places)
    whole = Observations(compact, compact.mapped(_holding, seen.roots))
    users = _Side(whole, user_traits, rows.counts > 0, size, TYPICAL_PRECISION)
    items = _Side(whole.transposed, item_traits, rated, size, 1, hearsay)
    users.posterior.draws[:, 1:] = 0.1 * random.standard_normal((len(compact), size - 1), np.float32)

    # A trial that would cost the model much of its data runs after the chain, and not during it.
    length = int(_TRIAL_LENGTH * sweeps)
    start = sweeps - length if trial.size <= _NEGLIGIBLE_TRIAL * rows.size else sweeps
    main, late = range(int(_BURN_IN * sweeps), sweeps), range(start + int(_FORGETTING * sweeps), start + length)
    for sweep in track(range(late.stop), "Training"):
        if sweep == start:
            partial = Observations(compact, compact.mapped(_holding, seen.roots.mapped(_without, trial)))
            users.look_at(partial)
            items.look_at(partial.transposed)
        items.sweep(users, random, settled=sweep >= _UNSETTLED_SWEEPS)
        users.sweep(items, random, settled=sweep >= _UNSETTLED_SWEEPS)
        users.typical = float(users.precisions.mean())
        for side, window in product((users, items), (main, late)):
            if sweep in window:
                side.record(window)
    return (users.averages(main), items.averages(main)), (users.averages(late), items.averages(late))
