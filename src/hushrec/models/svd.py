"""Biased matrix factorisation by stochastic gradient descent."""

from functools import partial

import numpy as np
from pydantic import Field

from hushrec.arrays import Array, Codes, Floats
from hushrec.models.factors import Factors, normal_factors
from hushrec.models.protocol import TrainingSet
from hushrec.models.simd import LANES, load, splat, store, total
from hushrec.models.threads import balanced_bounds, kernel, run_all, run_on_rows
from hushrec.progress import track
from hushrec.settings import Settings

_SMALLEST_BLOCK = 10_000
_SHORTEST_RUN = 24
_MOST_BANDS = 32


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
        rates = np.array([self.rate, self.regularisation], np.float32)
        ratings = (data.items.view(np.uint32), data.values - np.float32(data.mean))
        descend = partial(_descend, *ratings, user_bias, item_bias, p, q, *rates)
        diagonals = _diagonals(data)
        for _ in track(range(self.epochs), "Training svd"):
            for blocks in diagonals:
                run_all(descend, blocks)
        return Factors.trained(data, user_bias, item_bias, p[:, : self.factors], q[:, : self.factors])


def _diagonals(data: TrainingSet) -> list[list[tuple[int, Array, Array]]]:
    """A block is its first user, and where each of its users' ratings begin and end."""
    size, bands = len(data.values), 1
    # More bands allow more threads, but cut each user's ratings into shorter and slower runs.
    most = min(_MOST_BANDS, max(4, size // 1_000_000, size // (data.n_users * _SHORTEST_RUN)))
    while 2 * bands <= most and size >= (2 * bands) ** 2 * _SMALLEST_BLOCK:
        bands *= 2
    users = balanced_bounds(data.by_user.starts, bands).tolist()
    cuts = np.empty((bands + 1, data.n_users), np.uint64)
    item_bounds = balanced_bounds(np.append(0, np.cumsum(data.item_counts)), bands)
    run_on_rows(_find_cuts, data.by_user.starts, data.items, item_bounds, cuts)

    def block(row: int, column: int) -> tuple[int, Array, Array]:
        own = slice(users[row], users[row + 1])
        return users[row], cuts[column, own], cuts[column + 1, own]

    return [[block(band, (band + shift) % bands) for band in range(bands)] for shift in range(bands)]


@kernel
def _find_cuts(first: int, last: int, starts: Array, items: Codes, item_bounds: Array, cuts: Array) -> None:
    for user in range(first, last):
        entry = starts[user]
        for band, bound in enumerate(item_bounds):
            while entry < starts[user + 1] and items[entry] < bound:
                entry += 1
            cuts[band, user] = entry


@kernel
def _descend(
    items: Array, values: Floats, user_bias: Floats, item_bias: Floats, p: Floats, q: Floats,
    rate: float, regularisation: float, block: tuple[int, Array, Array],
) -> None:  # fmt: skip
    """Four of a user's ratings at a time: their sums overlap in the processor, and p is read and written once."""
    first_user, begins, ends = block
    one, width = np.uint64(1), p.shape[1]
    keep = np.float32(1) - rate * regularisation
    for place, end in enumerate(ends):
        user = first_user + place
        bias = user_bias[user]
        for e0 in range(begins[place], end, np.uint64(4)):
            # A short group repeats its last rating, with a step of zero. The real one is stored last.
            e1, e2, e3 = min(e0 + one, end - one), min(e0 + one + one, end - one), min(e0 + np.uint64(3), end - one)
            i0, i1, i2, i3 = items[e0], items[e1], items[e2], items[e3]
            d0 = d1 = d2 = d3 = splat(0)
            for k in range(0, width, LANES):
                taste = load(p, user, k)
                d0, d1 = d0 + taste * load(q, i0, k), d1 + taste * load(q, i1, k)
                d2, d3 = d2 + taste * load(q, i2, k), d3 + taste * load(q, i3, k)
            b0, b1, b2, b3 = item_bias[i0], item_bias[i1], item_bias[i2], item_bias[i3]
            s0 = (values[e0] - b0 - bias - total(d0)) * rate
            s1 = (values[e1] - b1 - bias - total(d1)) * (rate * np.float32(e1 - e0))
            s2 = (values[e2] - b2 - bias - total(d2)) * (rate * np.float32(e2 - e1))
            s3 = (values[e3] - b3 - bias - total(d3)) * (rate * np.float32(e3 - e2))
            user_keep = np.float32(1) - rate * regularisation * np.float32(e3 - e0 + one)
            bias = user_keep * bias + ((s0 + s1) + (s2 + s3))
            for item, before, step in ((i3, b3, s3), (i2, b2, s2), (i1, b1, s1), (i0, b0, s0)):
                item_bias[item] = keep * before + step
            for k in range(0, width, LANES):
                taste, q0, q1, q2, q3 = load(p, user, k), load(q, i0, k), load(q, i1, k), load(q, i2, k), load(q, i3, k)
                store(p, user, k, user_keep * taste + s0 * q0 + s1 * q1 + s2 * q2 + s3 * q3)
                store(q, i3, k, keep * q3 + s3 * taste)
                store(q, i2, k, keep * q2 + s2 * taste)
                store(q, i1, k, keep * q1 + s1 * taste)
                store(q, i0, k, keep * q0 + s0 * taste)
        user_bias[user] = bias
