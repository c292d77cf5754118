"""The best few of each row of scores."""

import numpy as np

from hushrec.arrays import UNKNOWN, Array, Codes, Floats
from hushrec.models.simd import LANES, any_above, load
from hushrec.models.threads import inlined, kernel


@kernel
def select_top(
    scores: Floats, rows: Codes, seen_starts: Array, seen_items: Codes, barred: Floats, items: Codes, best: Floats
) -> None:
    """Fill `items` and `best` with each row's highest scores, in order. Ties go to the lower item; gaps are UNKNOWN.

    `barred` is one padded row, with minus infinity for an item that may not be listed and zero otherwise.
    Row r of `scores` has seen the items of row `rows[r]` of the sparse matrix, or nothing if that is UNKNOWN.
    """
    size = items.shape[1]
    for row in range(len(scores)):
        if rows[row] >= 0:
            for entry in range(seen_starts[rows[row]], seen_starts[rows[row] + 1]):
                scores[row, seen_items[entry]] = -np.inf
        heap, heap_items = best[row], items[row]
        for place in range(size):
            heap[place], heap_items[place] = -np.inf, UNKNOWN
        for first in range(0, barred.shape[1], LANES):
            if any_above(load(scores, row, first) + load(barred, 0, first), heap[0]):
                for item in range(first, first + LANES):
                    if scores[row, item] + barred[0, item] > heap[0]:
                        replace_worst(heap, heap_items, size, scores[row, item], item)
        for end in range(size - 1, 0, -1):
            score, moved = heap[end], heap_items[end]
            heap[end], heap_items[end] = heap[0], heap_items[0]
            replace_worst(heap, heap_items, end, score, moved)


@inlined
def _is_worse(score: float, item: int, other_score: float, other_item: int) -> bool:
    return (score < other_score) | ((score == other_score) & (item > other_item))


@inlined
def replace_worst(heap: Floats, items: Codes, size: int, score: float, item: int) -> None:
    parent, child = 0, 1
    while child < size:
        if child + 1 < size:
            child += _is_worse(heap[child + 1], items[child + 1], heap[child], items[child])
        if not _is_worse(heap[child], items[child], score, item):
            break
        heap[parent], items[parent] = heap[child], items[child]
        parent, child = child, 2 * child + 1
    heap[parent], items[parent] = score, item
