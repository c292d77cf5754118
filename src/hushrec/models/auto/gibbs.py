"""One half of a Gibbs sweep: given the other side's vectors, each row's Gaussian posterior, and a draw from it.

A vector is a bias and then factors. A rating is the sum of both biases and the dot product of the factors.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from hushrec.arrays import Array, Codes, Floats
from hushrec.models.rows import PerRow, Rows, scrambled
from hushrec.models.simd import AHEAD, LANES, aligned_zeros, load, prefetch, splat, store, total
from hushrec.models.threads import inlined, kernel, run_on_rows

_CHUNK = 64
_POOL = 1 << 16
_LONGEST_VECTOR = 256


@dataclass(frozen=True)
class Observations:
    """Centred ratings, and for each the square root of its weight."""

    rows: Rows
    roots: Rows

    @property
    def transposed(self) -> "Observations":
        return Observations(self.rows.transposed, self.roots.transposed)


@dataclass(frozen=True)
class RowPriors:
    """A row's prior precision is the shared `matrix`, plus its anchor for the bias. Its pull is that times its mean."""

    matrix: Floats
    anchors: Floats
    pulls: Floats
    rating_precisions: Floats


class Posterior(NamedTuple):
    means: Floats
    draws: Floats
    squares: Floats
    """Each row's weighted sum of squared errors under its draw."""

    @classmethod
    def empty(cls, rows: int, size: int) -> "Posterior":
        return cls(aligned_zeros(rows, size), aligned_zeros(rows, size), np.zeros(rows, np.float32))


@cache
def _normals() -> Floats:
    """Each draw is a window into these, placed by a hash. That is far cheaper than a generator, on any thread."""
    half = np.random.default_rng(0).standard_normal((_POOL + _LONGEST_VECTOR) // 2, np.float32)
    return np.asarray(np.concatenate([half, -half[::-1]]) / half.std())


def draw_rows(seen: Observations, others: Floats, other_roots: Floats, priors: RowPriors, key: int) -> Posterior:
    """A rating's precision is its weight, times its row's, times its column's `other_roots` squared."""
    own = map(PerRow, (priors.rating_precisions, priors.pulls, priors.anchors))
    return Posterior(
        *seen.rows.gathered(_draw_block, seen.roots, seen.rows.numbers, *own, others, other_roots, priors.matrix, key)
    )


def _draw_block(
    rows: Rows, roots: Rows, numbers: range, precisions: Floats, pulls: Floats, anchors: Floats,
    others: Floats, other_roots: Floats, matrix: Floats, key: int,
) -> Posterior:  # fmt: skip
    out = Posterior.empty(len(rows), others.shape[1])
    run_on_rows(
        _draw_rows, rows.starts, rows.columns, rows.values, roots.values, others, other_roots, precisions,
        pulls, matrix, anchors, _normals(), key + numbers.start, *out, cost=4,
    )  # fmt: skip
    return out


@kernel
def _draw_rows(
    first: int, last: int, starts: Array, columns: Codes, values: Floats, roots: Floats,
    others: Floats, other_roots: Floats, own_precisions: Floats, pulls: Floats, precision: Floats,
    anchors: Floats, normals: Floats, key: int, means: Floats, draws: Floats, squares: Floats,
) -> None:  # fmt: skip
    size, final = others.shape[1], np.uint64(len(columns) - 1)
    # Row `size` of a system is its right-hand side.
    gram, system = np.empty((size + 1, size), np.float32), np.empty((size + 1, size), np.float32)
    chunk, targets = np.empty((_CHUNK, size), np.float32), np.empty(_CHUNK, np.float32)
    for row in range(first, last):
        for k in range(0, size, LANES):
            for a in range(size + 1):
                store(gram, a, k, splat(0))
        square = 0.0
        for begin in range(starts[row], starts[row + 1], _CHUNK):
            length = min(_CHUNK, starts[row + 1] - begin)
            for place in range(np.uint64(length)):
                entry = np.uint64(begin) + place
                column = np.uint32(columns[entry])
                prefetch(others, columns[min(entry + np.uint64(AHEAD), final)], 0)
                root = roots[entry] * other_roots[column]
                targets[place] = root * (values[entry] - others[column, 0])
                square += targets[place] * targets[place]
                for k in range(0, size, LANES):
                    store(chunk, place, k, load(others, column, k) * root)
                chunk[place, 0] = root
            _add_products(chunk, targets, length, gram)

        for k in range(0, size, LANES):
            for a in range(size):
                store(system, a, k, load(gram, a, k) * own_precisions[row] + load(precision, a, k))
            store(system, size, k, load(gram, size, k) * own_precisions[row] + load(pulls, row, k))
        system[0, 0] += anchors[row]
        mixed = scrambled(np.uint64(row + key))
        _solve(system, normals, int(np.int64(mixed >> np.uint64(48))), means, draws, row, targets)

        for k in range(0, size, LANES):
            product = load(gram, size, k) * -2
            for a in range(k):
                product += load(gram, a, k) * (np.float32(2) * draws[row, a])
            for a in range(k, k + LANES):
                product += load(gram, a, k) * draws[row, a]
            square += total(product * load(draws, row, k))
        squares[row] = max(square, 0)


@inlined
def _add_products(chunk: Floats, targets: Floats, length: int, gram: Floats) -> None:
    """Add the chunk's outer products to the upper blocks of `gram`, four rows at a time so they stay in registers."""
    size = chunk.shape[1]
    for k in range(0, size, LANES):
        side = load(gram, size, k)
        for place in range(length):
            side += load(chunk, place, k) * targets[place]
        store(gram, size, k, side)
        for a in range(0, k + LANES, 4):
            g0, g1, g2, g3 = load(gram, a, k), load(gram, a + 1, k), load(gram, a + 2, k), load(gram, a + 3, k)
            at = np.uint64(a)
            for place in range(length):
                vector = load(chunk, place, k)
                g0 += vector * chunk[place, at]
                g1 += vector * chunk[place, at + np.uint64(1)]
                g2 += vector * chunk[place, at + np.uint64(2)]
                g3 += vector * chunk[place, at + np.uint64(3)]
            store(gram, a, k, g0)
            store(gram, a + 1, k, g1)
            store(gram, a + 2, k, g2)
            store(gram, a + 3, k, g3)


@inlined
def _solve(system: Floats, normals: Floats, offset: int, means: Floats, draws: Floats, row: int, side: Floats) -> None:
    """By Cholesky's method on the upper triangle. Noise added between its two passes gives the posterior's spread."""
    size = system.shape[1]
    for a in range(size):
        inverse = np.float32(1) / system[a, a]
        side[a] = system[size, a]
        for k in range(a // LANES * LANES, size, LANES):
            pivot = load(system, a, k) * inverse
            for b in range(a + 1, k + LANES):
                store(system, b, k, load(system, b, k) - pivot * system[a, b])
            store(system, size, k, load(system, size, k) - pivot * side[a])
    for a in range(size - 1, -1, -1):
        mean, draw = side[a], side[a] + np.sqrt(system[a, a]) * normals[offset + a]
        for b in range(size - 1, a, -1):
            mean -= system[a, b] * means[row, b]
            draw -= system[a, b] * draws[row, b]
        inverse = np.float32(1) / system[a, a]
        means[row, a], draws[row, a] = mean * inverse, draw * inverse
