"""How a shopper will rate an item, and how sure that is."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hushrec.arrays import Array, Codes, Floats
from hushrec.models.auto.gibbs import Observations, RowPriors, draw_rows
from hushrec.models.auto.hearsay import Hearsay
from hushrec.models.auto.picks import Spectrum
from hushrec.models.auto.sampling import TYPICAL_PRECISION, Averages, sample
from hushrec.models.auto.traits import UserTraits, history_terms, item_traits
from hushrec.models.factors import estimate_pairs, item_tiles
from hushrec.models.protocol import INTERVAL, TrainingSet
from hushrec.models.rows import Rows
from hushrec.models.simd import padded

_LEAST_DEVIATION = 0.1
_MOST_TRIAL_RATINGS, _FEWEST_TRIAL_RATINGS, _TRIAL_SHARE = 5000, 40, 0.1
_NORMAL_MARGINS = (-1.5, 1.5)
"""A little inside the normal curve's, as the ends of the scale cut off its tails."""
_NORMAL_WEIGHT = 150
"""The size of a trial whose quantiles count as much as the normal curve's."""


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
        trial = _trial(data.by_user, seen.roots, random)
        traits, told = item_traits(data, spectrum, random), data.sellers.precisions.any()
        hearsay = Hearsay(data.sellers, deviation, traits, data.item_counts > 0) if told else None
        final, late = sample(seen, users.values, traits, hearsay, trial, size, sweeps, random)
        counts = seen.roots.row_sums(2), seen.roots.column_sums(2)

        def built(user_side: Averages, item_side: Averages) -> "Tastes":
            terms = users.transform @ user_side.weights
            return cls(
                mean=mean,
                deviation=deviation,
                users=_with_stranger(user_side.vectors, data.by_user.counts),
                items=_with_stranger(item_side.vectors, data.item_counts),
                user_noise=_noise(user_side.precisions, counts[0]),
                item_noise=_noise(item_side.precisions, counts[1]),
                margins=np.array(_NORMAL_MARGINS, np.float32),
                history_vectors=padded(users.per_item @ terms[2:]),
                history_weights=terms[:2],
                user_precision=np.linalg.inv(user_side.covariance).astype(np.float32),
            )

        tastes = built(*final)
        if not trial.size:
            return tastes
        items, values = trial.gathered(lambda block: (block.columns, block.values))
        pairs, untold = (trial.owners, items), built(*late)
        misses = (values - untold.estimate(*pairs)) / untold.spread(*pairs)
        margins = np.quantile(misses, [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2])
        margins += (_NORMAL_MARGINS - margins) * _NORMAL_WEIGHT**2 / (_NORMAL_WEIGHT**2 + trial.size**2)
        margins = np.array([min(margins[0], 0), max(margins[1], 0)], np.float32)
        # The margins hold for the noise levels that they were measured with.
        return replace(tastes, margins=margins, user_noise=untold.user_noise, item_noise=untold.item_noise)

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
        seen, typical = Observations(centred, centred.holding(np.ones_like(centred.values))), self.user_noise[-1, 0]
        pulls = np.einsum("ua,ab->ub", expected, self.user_precision)  # unlike BLAS, the same bits in any batch
        precisions = np.full(len(ratings), typical)
        priors = RowPriors(self.user_precision, np.zeros_like(precisions), pulls, precisions)
        means = draw_rows(seen, self.items, self.item_roots, priors, 0).means
        folded = replace(
            self, users=np.concatenate([means, self.users[-1:]]), user_noise=_noise(precisions, ratings.counts)
        )
        vars(folded).update(tiles=self.tiles, item_roots=self.item_roots)
        return folded


def _observations(data: TrainingSet) -> tuple[Observations, float, float]:
    """Ratings with unit variance. A report is stretched to be unbiased, and weighs less."""
    values, mean = data.by_user, data.mean
    roots = values.mapped(lambda block: block.holding(np.ones_like(block.values)))
    if data.reliability is not None:
        values = values.mapped(
            lambda block, kept, mean: block.holding(mean + (block.values - mean) / kept.values), data.reliability, mean
        )
        roots = data.reliability.mapped(
            lambda kept: kept.holding((1 + TYPICAL_PRECISION * (1 / kept.values - 1)) ** -0.5)
        )
        weighted = values.total(lambda block, roots: (block.values * roots.values**2).sum(dtype=np.float64), roots)
        mean = float(weighted / roots.row_sums(2).sum())
    deviation = max(data.variance**0.5, _LEAST_DEVIATION)
    centred = values.mapped(lambda block: block.holding((block.values - mean) / deviation))
    return Observations(centred, roots), mean, deviation


def _trial(ratings: Rows, roots: Rows, random: np.random.Generator) -> Rows:
    """The true ratings that intervals are tried on."""
    clear = ratings.mapped(lambda block, roots: block.kept(roots.values > 0.999), roots)
    size = min(_MOST_TRIAL_RATINGS, _TRIAL_SHARE * clear.size)
    chance = size / clear.size if size >= _FEWEST_TRIAL_RATINGS else 0
    return clear.sampled(np.full(len(clear), chance), int(random.integers(2**62)))


def _with_stranger(vectors: Floats, counts: Array) -> Floats:
    """Someone or something unknown is most like those with the fewest ratings."""
    fewest = (counts > 0) & (counts <= np.quantile(counts[counts > 0], 0.2))
    return padded(np.vstack([vectors, vectors[fewest].mean(axis=0)]))


def _noise(precisions: Floats, counts: Array) -> Floats:
    typical = precisions.mean() if len(precisions) else 1
    return np.column_stack([np.append(precisions, typical), 1.5 / (np.append(counts, 0) + 5)]).astype(np.float32)
