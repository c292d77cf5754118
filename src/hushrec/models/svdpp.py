"""SVD++: matrix factorisation that also learns from which items a user rated."""

import numpy as np
from pydantic import Field

from hushrec.arrays import Array, Codes, Floats
from hushrec.models.factors import Factors, normal_factors
from hushrec.models.protocol import TrainingSet
from hushrec.models.simd import LANES, aligned_zeros, load, splat, store, total
from hushrec.models.threads import balanced_bounds, inlined, kernel, run_all, run_on_rows
from hushrec.progress import track
from hushrec.settings import Settings

_SHARDS = 2
_RATINGS_PER_ITEM_PER_SHARD = 25


class SVDpp(Settings):
    """estimate = mean + b_u + b_i + q_i . (p_u + sum of y_j over the user's n_u items / sqrt(n_u))

    A user's implicit term is summed once, moved along with each rating, and written back to the y_j once, so an epoch
    is linear in the ratings. Every user touches y_j of any item, which rules out SVD's blocks. Instead, large inputs
    are cut into shards of users that train their own copy of the items, and the copies are averaged between rounds.
    """

    factors: int = Field(default=20, ge=1, le=4096)
    epochs: int = Field(default=20, ge=1, le=100_000)
    rate: float = Field(default=0.007, gt=0)
    regularisation: float = Field(default=0.02, ge=0)
    initial_deviation: float = Field(default=0.1, gt=0)

    def fit(self, data: TrainingSet, seed: int) -> Factors:
        random = np.random.default_rng(seed)
        sizes = (data.n_users, data.n_items, data.n_items)
        p, q, y = (normal_factors(random, size, self.factors, self.initial_deviation) for size in sizes)
        user_bias = np.zeros(data.n_users, np.float32)
        starts, items, values = data.by_user.starts, data.items.copy(), data.values - np.float32(data.mean)
        run_on_rows(_shuffle_rows, starts, items, values, random.random(len(items), np.float32))

        rounds = len(items) // (_SHARDS * _RATINGS_PER_ITEM_PER_SHARD * data.n_items)
        shards = _SHARDS if rounds else 1
        order = random.permutation(data.n_users)
        bounds = balanced_bounds(np.append(0, np.cumsum(data.by_user.counts[order])), shards * max(rounds, 1))
        groups = np.split(order, bounds[1:-1])
        copies = [(np.zeros(data.n_items, np.float32), _copy(q), _copy(y)) for _ in range(shards)]
        # Averaging divides each shard's steps, so its items move that much faster.
        rates = np.array([self.rate, self.rate * shards, self.regularisation], np.float32)
        for _ in track(range(self.epochs), "Training svdpp"):
            for first in range(0, len(groups), shards):
                run_all(
                    lambda job: _descend(job[0], starts, items, values, user_bias, p, *job[1], *rates),
                    zip(groups[first : first + shards], copies, strict=True),
                )
                if shards > 1:
                    run_all(lambda pair: _average(pair[0].reshape(-1), pair[1].reshape(-1)), zip(*copies, strict=True))

        item_bias, q, y = copies[0]
        run_on_rows(_add_implicit_terms, starts, items, y, p)
        return Factors.trained(data, user_bias, item_bias, p[:, : self.factors], q[:, : self.factors])


def _copy(matrix: Floats) -> Floats:
    copy = aligned_zeros(*matrix.shape)
    copy[:] = matrix
    return copy


@kernel
def _average(first: Floats, second: Floats) -> None:
    for k in range(len(first)):
        first[k] = second[k] = np.float32(0.5) * (first[k] + second[k])


@kernel
def _shuffle_rows(first: int, last: int, starts: Array, items: Codes, values: Floats, draws: Floats) -> None:
    for user in range(first, last):
        for entry in range(starts[user], starts[user + 1]):
            other = starts[user] + int(draws[entry] * (entry - starts[user] + 1))
            items[entry], items[other] = items[other], items[entry]
            values[entry], values[other] = values[other], values[entry]


@inlined
def _implicit_term(rated: Codes, y: Floats, k: int) -> Floats:
    summed = splat(0)
    for item in rated:
        summed += load(y, item, k)
    return summed / np.sqrt(max(len(rated), 1))  # type: ignore[no-any-return]


@kernel
def _add_implicit_terms(first: int, last: int, starts: Array, items: Codes, y: Floats, p: Floats) -> None:
    for user in range(first, last):
        for k in range(0, p.shape[1], LANES):
            store(p, user, k, load(p, user, k) + _implicit_term(items[starts[user] : starts[user + 1]], y, k))


@kernel
def _descend(
    users: Array, starts: Array, items: Codes, values: Floats, user_bias: Floats, p: Floats,
    item_bias: Floats, q: Floats, y: Floats, rate: float, item_rate: float, regularisation: float,
) -> None:  # fmt: skip
    width = p.shape[1]
    keep, item_keep = np.float32(1) - rate * regularisation, np.float32(1) - item_rate * regularisation
    implicit = np.empty((2, width), np.float32)  # as it was before this user's ratings, and as it is now
    for user in users:
        rated = items[starts[user] : starts[user + 1]]
        for k in range(0, width, LANES):
            store(implicit, 0, k, _implicit_term(rated, y, k))
            store(implicit, 1, k, load(implicit, 0, k))
        bias = user_bias[user]
        for entry in range(starts[user], starts[user + 1]):
            item = np.uint32(items[entry])
            products = splat(0)
            for k in range(0, width, LANES):
                products += (load(p, user, k) + load(implicit, 1, k)) * load(q, item, k)
            error = values[entry] - bias - item_bias[item] - total(products)
            step, item_step = rate * error, item_rate * error
            bias = keep * bias + step
            item_bias[item] = item_keep * item_bias[item] + item_step
            for k in range(0, width, LANES):
                taste, history, traits = load(p, user, k), load(implicit, 1, k), load(q, item, k)
                store(p, user, k, keep * taste + step * traits)
                store(implicit, 1, k, item_keep * history + item_step * traits)
                store(q, item, k, item_keep * traits + item_step * (taste + history))
        user_bias[user] = bias
        decay = np.float32(np.float64(item_keep) ** len(rated))
        for k in range(0, width, LANES):
            change = (load(implicit, 1, k) - decay * load(implicit, 0, k)) / np.sqrt(max(len(rated), 1))
            for item in rated:
                store(y, item, k, decay * load(y, item, k) + change)
