"""How a shopper will rate an item, and how sure that is."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hushrec.arrays import Array, Codes, Floats
from hushrec.models.auto.gibbs import Observations, Posterior, draw_rows
from hushrec.models.auto.picks import Spectrum
from hushrec.models.auto.sampling import TYPICAL_PRECISION, Averages, sample
from hushrec.models.auto.traits import UserTraits, history_terms, item_traits
from hushrec.models.factors import estimate_pairs, item_tiles
from hushrec.models.protocol import INTERVAL, TrainingSet
from hushrec.models.rows import Rows
from hushrec.models.simd import padded

_LEAST_DEVIATION = 0.1
_MOST_TRIAL_RATINGS, _FEWEST_TRIAL_RATINGS, _TRIAL_SHARE = 5000, 40, 0.1
_NORMAL_MARGINS = (-1.645, 1.645)


@dataclass(frozen=True)
class Tastes:
    """estimate = mean + deviation * (user[0] + item[0] + user[1:] . item[1:])

    The last row of each table stands for an unknown user or item. A row of a `noise` table is the precision of its
    ratings, and then the variance of its own estimate.
    """

    mean: float
    deviation: float
    users: Floats
    items: Floats
    user_noise: Floats
    item_noise: Floats
    margins: Floats
    """The ends of an interval, in spreads from the estimate."""
    history_vectors: Floats
    history_weights: Floats
    """A newcomer's prior mean is [1, log length] @ history_weights, plus the sum in `history_terms`."""
    user_precision: Floats

    @classmethod
    def fit(
        cls, data: TrainingSet, spectrum: Spectrum, size: int, sweeps: int, random: np.random.Generator
    ) -> "Tastes":
        seen, mean, deviation = _observations(data)
        users = UserTraits.of(data.history, spectrum)
        clear = np.flatnonzero(seen.roots > 0.999)
        trials = min(_MOST_TRIAL_RATINGS, int(_TRIAL_SHARE * len(clear)))
        trial = random.choice(clear, trials if trials >= _FEWEST_TRIAL_RATINGS else 0, replace=False)
        final, early = sample(seen, (users.values, item_traits(data, spectrum, random)), trial, size, sweeps, random)
        weights = seen.roots**2
        counts = data.by_user.sums(weights), np.bincount(data.items, weights, data.n_items)

        def built(user_side: Averages, item_side: Averages) -> "Tastes":
            terms = users.transform @ user_side.weights
            item_side.vectors[:, 0] += data.sellers.offsets / deviation
            rare = data.item_counts <= np.quantile(data.item_counts[data.item_counts > 0], 0.1, method="lower")
            stranger = item_side.vectors[rare & (data.item_counts > 0)].mean(axis=0)
            newcomer = user_side.vectors[data.history.counts <= np.quantile(data.history.counts, 0.25)].mean(axis=0)
            return cls(
                mean, deviation, padded(np.vstack([user_side.vectors, newcomer])), padded(np.vstack([item_side.vectors, stranger])),
                _noise(user_side.precisions, counts[0]), _noise(item_side.precisions, counts[1]), np.float32(_NORMAL_MARGINS),
                padded(users.per_item @ terms[2:]), terms[:2], np.linalg.inv(user_side.covariance).astype(np.float32),
            )  # fmt: skip

        tastes = built(*final)
        if not len(trial):
            return tastes
        pairs, untold = (data.users[trial], data.items[trial]), built(*early)
        misses = (data.values[trial] - untold.estimate(*pairs)) / untold.spread(*pairs)
        return replace(tastes, margins=np.float32(np.quantile(misses, [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2])))

    def estimate(self, users: Codes, items: Codes) -> Floats:
        users, items = users % len(self.users), items % len(self.items)
        parts = self.users[:, 0], self.items[:, 0], self.users[:, 1:], self.items[:, 1:]
        return np.float32(self.mean) + np.float32(self.deviation) * estimate_pairs(users, items, 0, *parts)

    def spread(self, users: Codes, items: Codes) -> Floats:
        user, item = self.user_noise[users].T, self.item_noise[items].T
        return np.asarray(np.float32(self.deviation) * np.sqrt(1 / (user[0] * item[0]) + user[1] + item[1]))

    @cached_property
    def tiles(self) -> Floats:
        return item_tiles(self.items[:-1, 1:], self.items[:-1, 0])

    @cached_property
    def item_roots(self) -> Floats:
        return np.sqrt(self.item_noise[:, 0])

    def fold_in(self, ratings: Rows, history: Rows) -> "Tastes":
        """The same items, with these users."""
        terms = history_terms(history, self.history_vectors)
        expected = terms[:, :1] * self.history_weights[0] + terms[:, 1:2] * self.history_weights[1] + terms[:, 2:]
        centred = replace(ratings, values=(ratings.values - np.float32(self.mean)) / np.float32(self.deviation))
        seen, typical = Observations(centred, np.ones_like(centred.values)), self.user_noise[-1, 0]
        posterior = Posterior.empty(len(ratings) + 1, self.users.shape[1])
        pulls = np.einsum("ua,ab->ub", expected, self.user_precision)  # unlike BLAS, the same bits in any batch
        precisions = np.full(len(ratings), typical)
        draw_rows(seen, self.items, self.item_roots, precisions, pulls, self.user_precision, 0, posterior)
        posterior.means[-1] = self.users[-1]
        folded = replace(self, users=posterior.means, user_noise=_noise(precisions, ratings.counts))
        vars(folded).update(tiles=self.tiles, item_roots=self.item_roots)
        return folded


def _observations(data: TrainingSet) -> tuple[Observations, float, float]:
    """Ratings with unit variance, less what sellers say. A report is stretched to be unbiased, and weighs less."""
    values, weights = data.values, np.ones_like(data.values)
    if data.reliability is not None:
        values = data.mean + (values - data.mean) / data.reliability
        weights = 1 / (1 + TYPICAL_PRECISION * (1 / data.reliability - 1))
    values = values - data.sellers.offsets[data.items]
    mean, deviation = float(np.average(values, weights=weights)), max(data.variance**0.5, _LEAST_DEVIATION)
    centred = replace(data.by_user, values=((values - mean) / deviation).astype(np.float32))
    return Observations(centred, np.sqrt(weights, dtype=np.float32)), mean, deviation


def _noise(precisions: Floats, counts: Array) -> Floats:
    typical = precisions.mean() if len(precisions) else 1
    return np.column_stack([np.append(precisions, typical), 1.5 / (np.append(counts, 0) + 5)]).astype(np.float32)
