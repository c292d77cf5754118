"""Nearest neighbours, by user or by item. Similarities are found when asked for, so memory stays linear."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np
from pydantic import Field

from hushrec.arrays import UNKNOWN, Array, Codes, Floats
from hushrec.models.protocol import USES_ITEM, USES_USER, Fitted, TrainingSet
from hushrec.models.rows import Rows
from hushrec.models.simd import LANES, load, store
from hushrec.models.threads import inlined, kernel, run_on_rows
from hushrec.models.top import replace_worst
from hushrec.settings import Settings

Similarity = Literal["msd", "cosine", "pearson"]
_MSD, _COSINE = 0, 1
# Lanes of the sums over two rows' shared ratings, a from the one and b from the other.
_COUNT, _A, _B, _AB, _AA, _BB = range(6)


class KNN(Settings):
    """estimate = the similarity-weighted mean rating of the item's `neighbours` most similar raters.

    With by="item", users and items swap places. "msd" similarity is 1 / (1 + mean squared difference).
    """

    neighbours: int = Field(default=40, ge=1, le=100_000)
    by: Literal["user", "item"] = "user"
    similarity: Similarity = "msd"

    def fit(self, data: TrainingSet, seed: int) -> "Neighbours":
        rows, measure = data.by_user, get_args(Similarity).index(self.similarity)
        settings = (self.neighbours, self.by == "item", measure, isinstance(self, KNNZScore))
        return Neighbours(rows.starts, rows.columns, rows.values, rows.width, data.mean, *settings)


class KNNZScore(KNN):
    """The same on z-scores. A deviation of zero takes the global one, and no neighbour gives the row's own mean."""


@dataclass(frozen=True)
class Neighbours(Fitted):
    kind = "neighbours"
    falls_back = True
    scores_at_once = 1 << 22

    starts: Array
    columns: Codes
    values: Floats
    width: int
    mean: float
    neighbours: int
    by_item: bool
    measure: int
    standardise: bool

    @cached_property
    def _trained(self) -> Rows:
        return Rows(self.starts, self.columns, self.values, self.width)

    @cached_property
    def _asking(self) -> Rows:
        """The users whom this model answers for."""
        return self._trained

    @cached_property
    def _trained_moments(self) -> Floats:
        return self._moments(self._trained.transposed if self.by_item else self._trained)

    @cached_property
    def _asking_moments(self) -> Floats:
        return self._trained_moments if self.by_item or self._asking is self._trained else self._moments(self._asking)

    def _moments(self, rows: Rows) -> Floats:
        if not self.standardise:
            return np.tile(np.array([0, 1], np.float32), (len(rows), 1))
        counts = np.maximum(rows.counts, 1)
        means = rows.sums(rows.values) / counts
        deviations = np.sqrt(rows.sums((rows.values - means[rows.owners]) ** 2) / counts)
        return np.column_stack([means, np.where(deviations > 1e-6, deviations, self._deviation)]).astype(np.float32)

    @cached_property
    def _deviation(self) -> float:
        return float(self.values.std(dtype=np.float64)) or 1.0

    def fold_in(self, newcomers: Rows) -> "Neighbours":
        folded = replace(self)
        shared = {name: getattr(self, name) for name in ("_trained", "_trained_moments", "_deviation")}
        vars(folded).update(shared, _asking=newcomers)
        return folded

    def estimate(self, users: Codes, items: Codes) -> Array:
        return self.estimate_with_support(users, items)[0]

    def estimate_with_support(self, users: Codes, items: Codes) -> tuple[Array, Array]:
        if self.by_item:
            own, other, subjects, index, candidates = (
                items,
                users,
                self._trained.transposed,
                self._trained,
                self._asking,
            )
        else:
            own, other, subjects, index = users, items, self._asking, self._trained.transposed
            candidates = index
        pairs = np.flatnonzero((users >= 0) & (items >= 0))
        pairs = pairs[np.argsort(own[pairs], kind="stable")]
        firsts = np.flatnonzero(np.diff(own[pairs], prepend=UNKNOWN))
        estimates = np.full(len(users), np.nan, np.float32)
        matrices = (
            array for rows in (subjects, index, candidates) for array in (rows.starts, rows.columns, rows.values)
        )
        run_on_rows(
            _estimate, np.append(firsts, len(pairs)), pairs, own, other, *matrices,
            self._asking_moments, self._trained_moments, self.neighbours, self.measure, estimates, cost=200,
        )  # fmt: skip

        support = np.where(np.isnan(estimates), 0, USES_USER | USES_ITEM)
        if self.standardise:
            alone = pairs[support[pairs] == 0]
            estimates[alone], support[alone] = (
                self._asking_moments[own[alone], 0],
                USES_ITEM if self.by_item else USES_USER,
            )
        estimates[support == 0] = self.mean
        return estimates, support


@kernel
def _estimate(
    first: int, last: int, groups: Array, pairs: Array, own: Codes, other: Codes,
    starts: Array, columns: Codes, values: Floats, index_starts: Array, index_rows: Codes, index_values: Floats,
    candidate_starts: Array, candidates: Codes, candidate_values: Floats,
    own_moments: Floats, moments: Floats, neighbours: int, measure: int, out: Floats,
) -> None:  # fmt: skip
    """Each group of pairs has one subject. Its sums with every other row are gathered once, through the index."""
    sums, similarities = np.zeros((len(moments), LANES), np.float32), np.zeros(len(moments), np.float32)
    touched = np.empty(len(moments) + 1, np.uint32)
    terms = np.zeros((3, LANES), np.float32)  # each lane adds terms[0] + terms[1] b + terms[2] b b
    terms[0, _COUNT] = terms[1, _B] = terms[2, _BB] = 1
    heap, heap_entries = np.empty(neighbours, np.float32), np.empty(neighbours, np.int32)
    for group in range(first, last):
        subject, count = own[pairs[groups[group]]], 0
        for entry in range(starts[subject], starts[subject + 1]):
            a, column = values[entry], columns[entry]
            terms[0, _A], terms[0, _AA], terms[1, _AB] = a, a * a, a
            constant, linear, square = load(terms, 0, 0), load(terms, 1, 0), load(terms, 2, 0)
            for shared in range(np.uint64(index_starts[column]), np.uint64(index_starts[column + 1])):
                row, b = np.uint32(index_rows[shared]), index_values[shared]
                touched[count] = row
                count += sums[row, _COUNT] == 0
                store(sums, row, 0, load(sums, row, 0) + (constant + (linear + square * b) * b))
        for row in touched[:count]:
            similarities[row] = _similarity(sums[row], measure)
            store(sums, row, 0, load(sums, row, 0) * 0)

        for pair in pairs[groups[group] : groups[group + 1]]:
            begin, end = candidate_starts[other[pair]], candidate_starts[other[pair] + 1]
            size = max(1, min(neighbours, end - begin))
            for place in range(size):
                heap[place], heap_entries[place] = 0, UNKNOWN
            for place, row in enumerate(candidates[begin:end]):
                if similarities[np.uint32(row)] > heap[0]:
                    replace_worst(heap, heap_entries, size, similarities[row], place)
            weighted = weight = 0.0
            for place in range(size):
                if heap[place] > 0:
                    entry = begin + heap_entries[place]
                    row = candidates[entry]
                    weighted += heap[place] * (candidate_values[entry] - moments[row, 0]) / moments[row, 1]
                    weight += heap[place]
            out[pair] = own_moments[subject, 0] + own_moments[subject, 1] * weighted / weight
        for row in touched[:count]:
            similarities[row] = 0


@inlined
def _similarity(sums: Floats, measure: int) -> float:
    n, a, b = np.float64(sums[_COUNT]), np.float64(sums[_A]), np.float64(sums[_B])
    ab, aa, bb = np.float64(sums[_AB]), np.float64(sums[_AA]), np.float64(sums[_BB])
    if measure == _MSD:
        return n / (n + max(aa + bb - 2 * ab, 0.0))
    if measure != _COSINE:
        # What is left of a constant row is rounding error, not spread.
        if n * aa - a * a <= 1e-5 * n * aa or n * bb - b * b <= 1e-5 * n * bb:
            return 0.0
        ab, aa, bb = n * ab - a * b, n * aa - a * a, n * bb - b * b
    return ab / np.sqrt(aa * bb) if aa * bb > 0 else 0.0
