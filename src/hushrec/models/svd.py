"""Biased matrix factorisation by stochastic gradient descent."""

from functools import partial

import numpy as np
from pydantic import Field

from hushrec.arrays import Array, Codes, Floats
from hushrec.models.factors import Factors, normal_factors
from hushrec.models.protocol import TrainingSet
from hushrec.models.simd import LANES, load, splat, store, total
from hushrec.models.threads import balanced_bounds, kernel, run_all
from hushrec.progress import track
from hushrec.settings import Settings

_RATING = np.dtype([("user", np.uint32), ("item", np.uint32), ("value", np.float32)])
_RATINGS_PER_BLOCK = 10_000
_MOST_BANDS = 64


class SVD(Settings):
    """estimate = mean + b_u + b_i + q_i . p_u

    Users and items are each cut into bands. Blocks on one diagonal share no user and no item, so they run at once.
    The cut depends on the data alone, which makes the model the same on any number of threads.
    """

    factors: int = Field(default=100, ge=1, le=4096)
    epochs: int = Field(default=20, ge=1, le=100_000)
    rate: float = Field(default=0.005, gt=0)
    regularisation: float = Field(default=0.02, ge=0)
    initial_deviation: float = Field(default=0.1, gt=0)

    def fit(self, data: TrainingSet, seed: int) -> Factors:
        random = np.random.default_rng(seed)
        p, q = (normal_factors(random, n, self.factors, self.initial_deviation) for n in (data.n_users, data.n_items))
        user_bias, item_bias = np.zeros(data.n_users, np.float32), np.zeros(data.n_items, np.float32)
        descend = partial(_descend, user_bias, item_bias, p, q, *np.array([self.rate, self.regularisation], np.float32))
        diagonals = _diagonals(data, random)
        for _ in track(range(self.epochs), "Training svd"):
            for blocks in diagonals:
                run_all(descend, blocks)
        return Factors.trained(data, user_bias, item_bias, p[:, : self.factors], q[:, : self.factors])


def _diagonals(data: TrainingSet, random: np.random.Generator) -> list[list[Array]]:
    """The centred ratings, shuffled within blocks."""
    bands = min(_MOST_BANDS, 1 << max(0, (len(data.values) // _RATINGS_PER_BLOCK).bit_length() - 1) // 2)
    item_bounds = balanced_bounds(np.append(0, np.cumsum(data.item_counts)), bands)
    item_band = np.repeat(np.arange(bands, dtype=np.int32), np.diff(item_bounds))
    user_bounds = balanced_bounds(data.by_user.starts, bands)
    ratings = np.empty(len(data.values), _RATING)
    ends = np.zeros((bands, bands + 1), np.int64)
    draws = random.random(len(ratings), np.float32)
    rows = (data.by_user.starts, data.items, data.values - np.float32(data.mean))
    run_all(
        lambda band: _deal(user_bounds[band], user_bounds[band + 1], *rows, item_band, draws, ends[band], ratings),
        range(bands),
    )
    blocks = [[ratings[row[band] : row[band + 1]] for band in range(bands)] for row in ends]
    return [
        sorted((blocks[band][(band + shift) % bands] for band in range(bands)), key=len, reverse=True)
        for shift in range(bands)
    ]


@kernel
def _deal(
    first: int, last: int, starts: Array, items: Codes, values: Floats,
    item_band: Codes, draws: Floats, ends: Array, ratings: Array,
) -> None:  # fmt: skip
    """Sort one band of users into its blocks, each rating at a random place (an inside-out shuffle)."""
    ends[0] = starts[first]
    for entry in range(starts[first], starts[last]):
        ends[item_band[items[entry]] + 1] += 1
    for band in range(1, len(ends)):
        ends[band] += ends[band - 1]
    cursors = ends.copy()
    for user in range(first, last):
        for entry in range(starts[user], starts[user + 1]):
            band = item_band[items[entry]]
            place = ends[band] + int(draws[entry] * (cursors[band] - ends[band] + 1))
            ratings[cursors[band]] = ratings[place]
            cursors[band] += 1
            rating = ratings[place]
            rating.user, rating.item, rating.value = user, items[entry], values[entry]


@kernel
def _descend(
    user_bias: Floats, item_bias: Floats, p: Floats, q: Floats, rate: float, regularisation: float, ratings: Array
) -> None:
    keep = np.float32(1) - rate * regularisation
    for rating in ratings:
        user, item = rating.user, rating.item
        products = splat(0)
        for k in range(0, p.shape[1], LANES):
            products += load(p, user, k) * load(q, item, k)
        step = rate * (rating.value - user_bias[user] - item_bias[item] - total(products))
        user_bias[user] = keep * user_bias[user] + step
        item_bias[item] = keep * item_bias[item] + step
        for k in range(0, p.shape[1], LANES):
            taste, traits = load(p, user, k), load(q, item, k)
            store(p, user, k, keep * taste + step * traits)
            store(q, item, k, keep * traits + step * taste)
