"""The trained form of every model that is a sum of biases and a dot product."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hushrec.arrays import Array, Codes, Floats
from hushrec.models.linear import solve_rows
from hushrec.models.protocol import Fitted, TrainingSet
from hushrec.models.rows import Rows
from hushrec.models.simd import LANES, aligned_zeros, load, round_up, splat, store
from hushrec.models.threads import kernel, run_all, run_on_range

_TILE = 2 * LANES
_USERS_AT_ONCE = 4
_RATING_VARIANCE = 0.8  # what a good model leaves unexplained on a 1 to 5 scale
_ROWS_PER_DRAW = 1024
_PRIOR_SAMPLE = 20_000


@dataclass(frozen=True)
class Factors(Fitted):
    """estimate = mean + user_bias + item_bias + user_factors . item_factors. An unknown side drops its terms."""

    kind = "factors"
    per_user = ("user_bias", "user_factors")

    mean: float
    user_bias: Floats
    item_bias: Floats
    user_factors: Floats
    item_factors: Floats
    needs_both: bool = False
    tells_items_apart: bool = True

    @classmethod
    def trained(cls, data: TrainingSet, user_bias: Array, item_bias: Array, p: Array, q: Array) -> "Factors":
        rated = data.item_counts > 0
        shoppers = data.n_users - data.representatives
        return cls(data.mean, user_bias[:shoppers], item_bias, np.ascontiguousarray(p[:shoppers]), q * rated[:, None])

    def estimate(self, users: Codes, items: Codes) -> Array:
        parts = (self.user_bias, self.item_bias, self.user_factors, self.item_factors)
        estimates = estimate_pairs(users, items, self.mean, *parts)
        if self.needs_both:
            estimates[(users < 0) | (items < 0)] = np.nan
        return estimates

    @cached_property
    def _tiles(self) -> Floats:
        return item_tiles(self.item_factors, self.item_bias + np.float32(self.mean))

    def scores(self, users: Codes, n_items: int) -> Floats:
        return dot_with_tiles(self.user_factors[users], self.user_bias[users], self._tiles)

    @cached_property
    def _newcomer_terms(self) -> tuple[Floats, Floats, Array, Array]:
        """A newcomer is drawn from the Gaussian that fits the trained users' biases and factors."""
        every = max(1, len(self.user_bias) // _PRIOR_SAMPLE)
        known = np.column_stack([self.user_bias[::every], self.user_factors[::every]]).astype(np.float64)
        centre = known.mean(axis=0)
        spread = (known - centre).T @ (known - centre) / len(known) + 1e-3 * np.eye(len(centre))
        design = np.column_stack([np.ones(len(self.item_bias), np.float32), self.item_factors])
        expected = (self.mean + self.item_bias + design @ centre).astype(np.float32)
        return design, expected, centre, np.linalg.inv(spread) * _RATING_VARIANCE

    def fold_in(self, newcomers: Rows) -> "Factors":
        design, expected, centre, penalty = self._newcomer_terms
        surprises = newcomers.values - expected[newcomers.columns]
        solved = (centre + solve_rows(newcomers, surprises, design, penalty)).astype(np.float32)
        folded = replace(self, user_bias=solved[:, 0].copy(), user_factors=solved[:, 1:].copy())
        vars(folded)["_tiles"] = self._tiles  # the items have not changed
        return folded

    @cached_property
    def _directions(self) -> Floats:
        return unit_rows(self.item_factors)

    def similarity(self, items: Codes) -> Array | None:
        if not (self.tells_items_apart and self.item_factors.shape[1]):
            return None
        return np.asarray(self._directions @ self._directions[items].mean(axis=0))


def estimate_pairs(users: Codes, items: Codes, mean: float, *biases_and_factors: Floats) -> Floats:
    estimates = np.empty(len(users), np.float32)
    run_on_range(_estimate, len(users), users, items, np.float32(mean), *biases_and_factors, estimates)
    return estimates


def unit_rows(matrix: Floats) -> Floats:
    return np.asarray(matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-12), np.float32)


def normal_factors(random: np.random.Generator, rows: int, factors: int, deviation: float) -> Floats:
    matrix = aligned_zeros(rows, factors)
    parts = [matrix[first : first + _ROWS_PER_DRAW] for first in range(0, rows, _ROWS_PER_DRAW)]

    def draw(job: tuple[Floats, np.random.Generator]) -> None:
        part, generator = job
        generator.standard_normal(dtype=np.float32, out=part)
        part *= deviation
        part[:, factors:] = 0

    run_all(draw, zip(parts, random.spawn(len(parts)), strict=True))
    return matrix


def item_tiles(factors: Floats, offsets: Floats) -> Floats:
    """Items in groups of _TILE: each group is a row of offsets, then a row per factor."""
    items, depth = len(factors), factors.shape[1] + 1
    stacked = np.zeros((round_up(items, _TILE), depth), np.float32)
    stacked[:items, 0], stacked[:items, 1:] = offsets, factors
    tiles = aligned_zeros(len(stacked) // _TILE * depth, _TILE)
    tiles[:] = stacked.reshape(-1, _TILE, depth).transpose(0, 2, 1).reshape(tiles.shape)
    return tiles


def dot_with_tiles(factors: Floats, offsets: Floats, tiles: Floats) -> Floats:
    """Score every item for each row. Unlike BLAS, a row gets the same bits whatever batch it is in."""
    users, depth = len(factors), factors.shape[1] + 1
    stacked = np.zeros((round_up(users, _USERS_AT_ONCE), depth), np.float32)
    stacked[:users, 0], stacked[:users, 1:] = offsets, factors
    scores = np.empty((len(stacked), len(tiles) // depth * _TILE), np.float32)
    _dot_with_tiles(stacked, tiles, scores)
    return scores[:users]


@kernel
def _dot_with_tiles(users: Floats, tiles: Floats, scores: Floats) -> None:
    depth = users.shape[1]
    for tile in range(len(tiles) // depth):
        top, column = tile * depth, tile * _TILE
        for user in range(0, len(users), _USERS_AT_ONCE):
            # Four users by two vectors of items: eight sums that stay in registers.
            left, right = load(tiles, top, 0), load(tiles, top, LANES)
            a0, a1 = left + users[user, 0], right + users[user, 0]
            b0, b1 = left + users[user + 1, 0], right + users[user + 1, 0]
            c0, c1 = left + users[user + 2, 0], right + users[user + 2, 0]
            d0, d1 = left + users[user + 3, 0], right + users[user + 3, 0]
            for k in range(1, depth):
                left, right = load(tiles, top + k, 0), load(tiles, top + k, LANES)
                a, b = splat(users[user, k]), splat(users[user + 1, k])
                c, d = splat(users[user + 2, k]), splat(users[user + 3, k])
                a0, a1, b0, b1 = a0 + a * left, a1 + a * right, b0 + b * left, b1 + b * right
                c0, c1, d0, d1 = c0 + c * left, c1 + c * right, d0 + d * left, d1 + d * right
            for offset, (first, second) in enumerate(((a0, a1), (b0, b1), (c0, c1), (d0, d1))):
                store(scores, user + offset, column, first)
                store(scores, user + offset, column + LANES, second)


@kernel
def _estimate(
    first: int, last: int, users: Codes, items: Codes, mean: float,
    user_bias: Floats, item_bias: Floats, p: Floats, q: Floats, out: Floats,
) -> None:  # fmt: skip
    for pair in range(first, last):
        user, item = users[pair], items[pair]
        value = mean
        if item >= 0:
            value += item_bias[item]
        if user >= 0:
            value += user_bias[user]
        if user >= 0 and item >= 0:
            for k in range(p.shape[1]):
                value += p[user, k] * q[item, k]
        out[pair] = value
