"""Sellers' counts of item pairs, as a bounded number of extra shoppers."""

from collections.abc import Sequence

import numpy as np

from hushrec.arrays import Array, Codes, Doubles
from hushrec.data.ids import Ids
from hushrec.models.rows import Rows
from hushrec.models.threads import kernel
from hushrec.publication import Publication

_CUSTOMER_WORTH = 0.2
"""A seller's customer, next to one of the marketplace's own."""
_MOST_SHOPPERS = 20
_SHOPPERS_PER_OWN_PICK = 3
"""One seller's word cannot go far beyond what the marketplace has seen of an item."""
_MOST_TIES = 10
"""The most that an item's correlations with others may add up to, so that it cannot be tied to everything."""
_PAIRS_CHECKED = 2000
_BENEFIT_OF_DOUBT = 3


def pooled_pairs(
    publications: Sequence[Publication], items: Ids, own: Rows
) -> tuple[Rows, Doubles, list[float | None]]:
    """The symmetric counts, the diagonal that goes with them, and each seller's weight."""
    size = len(items)
    ends, values, diagonal = [np.zeros((2, 0), np.int32)], [np.zeros(0)], np.zeros(size)
    weights: list[float | None] = []
    lengths = own.counts.astype(float)
    crowding = lengths @ (lengths - 1) / lengths.sum() ** 2
    for publication in publications:
        pairs = publication.pairs
        if pairs is None or pairs.is_empty():
            weights.append(None)
            continue
        customers = publication.customer_counts()
        listed = items.find(customers["item"].to_list())
        both = np.array([customers["item"].search_sorted(pairs[end]).to_numpy() for end in ("item", "other")])
        shared = pairs["count"].to_numpy().astype(float)
        counts = customers["count"].to_numpy().copy()
        np.maximum.at(counts, both.ravel(), np.tile(shared, 2))
        correlations = shared / np.sqrt(counts[both].prod(axis=0))
        ties = np.bincount(both.ravel(), np.tile(correlations, 2), len(counts))
        correlations /= np.maximum(ties[both].max(axis=0) / _MOST_TIES, 1)

        weight = _agreement(listed[both], own, crowding)
        shoppers = weight * (ties > 0) / (1 / (_CUSTOMER_WORTH * counts) + 1 / _MOST_SHOPPERS)
        shoppers = np.minimum(shoppers, _SHOPPERS_PER_OWN_PICK * (own.column_counts[listed] + 0.5))
        diagonal[listed] += shoppers
        ends += [listed[both], listed[both[::-1]]]
        values += [correlations * np.sqrt(shoppers[both].prod(axis=0))] * 2
        weights.append(round(weight, 3))
    rows, columns = np.hstack(ends)
    order = np.argsort(rows, kind="stable")
    return Rows.from_sorted(rows[order], columns[order], np.concatenate(values)[order], (size, size)), diagonal, weights


def _agreement(pairs: Codes, own: Rows, crowding: float) -> float:
    """Near 1 if the marketplace's own shoppers pick these pairs far more often than chance, and 0 if no more."""
    first, second = np.ascontiguousarray(pairs[:, :: pairs.shape[1] // _PAIRS_CHECKED + 1])
    chance = own.column_counts[first] @ own.column_counts[second] * crowding
    met = own.total(lambda block: _meetings(first, second, block.transposed.starts, block.transposed.columns))
    return float(np.clip(1 - (chance + 1) / (met + _BENEFIT_OF_DOUBT), 0, 1))


@kernel
def _meetings(first: Codes, second: Codes, starts: Array, users: Codes) -> int:
    met = 0
    for pair in range(len(first)):
        one, other = starts[first[pair]], starts[second[pair]]
        while one < starts[first[pair] + 1] and other < starts[second[pair] + 1]:
            gap = users[one] - users[other]
            met, one, other = met + (gap == 0), one + (gap <= 0), other + (gap >= 0)
    return met
