"""A sparse inverse of what the low-rank part leaves of the items' Gram matrix. The matrix itself is never held."""

import numpy as np

from hushrec.arrays import UNKNOWN, Array, Codes, Floats
from hushrec.models.rows import Rows
from hushrec.models.simd import LANES, load, padded, splat, total
from hushrec.models.threads import kernel, run_on_range, run_on_rows
from hushrec.models.top import replace_worst

_LEAST_UNEXPLAINED = 0.2


def invert_remainder(rows: Rows, pairs: Rows, basis: Floats, neighbours: int) -> tuple[Rows, Floats]:
    """Row j of the first result regresses item j on its neighbours. The second is the precision that this leaves."""
    n_items = rows.width
    nearest, remainders = rows.with_gram(_nearest, pairs, padded(basis), neighbours)
    own = np.maximum(1 - np.square(basis).sum(axis=1), 1e-3).astype(np.float32)
    curvatures = np.empty(n_items, np.float32)
    run_on_range(_curvatures, n_items, nearest, remainders, own, curvatures, cost=neighbours)
    # One exact step of steepest descent ranks as well as solving each regression.
    squares = np.square(remainders).sum(axis=1)
    steps = squares / np.maximum(curvatures, 1e-30)
    found = nearest >= 0
    links = Rows.from_sorted(np.nonzero(found)[0], nearest[found], remainders[found], (n_items, n_items))
    return links.scaled(steps), 1 / np.maximum(own - steps * squares, _LEAST_UNEXPLAINED * own)


def _nearest(rows: Rows, pairs: Rows, basis: Floats, neighbours: int) -> tuple[Codes, Floats]:
    by_item = rows.transposed
    nearest = np.full((rows.width, neighbours), UNKNOWN, np.int32)
    remainders = np.zeros((rows.width, neighbours), np.float32)
    run_on_rows(
        _largest_remainders, by_item.starts, by_item.columns, by_item.values, rows.starts, rows.columns, rows.values,
        pairs.starts, pairs.columns, pairs.values, basis, nearest, remainders, cost=LANES,
    )  # fmt: skip
    return nearest, remainders


@kernel
def _largest_remainders(
    first: int, last: int, item_starts: Array, users: Codes, item_values: Floats,
    user_starts: Array, items: Codes, user_values: Floats, pair_starts: Array, partners: Codes, pair_values: Floats,
    basis: Floats, nearest: Codes, remainders: Floats,
) -> None:  # fmt: skip
    gram, met = np.zeros(len(basis), np.float32), np.empty(len(basis) + 1, np.uint32)
    is_new = np.ones(len(basis), np.uint8)
    for item in range(first, last):
        count = np.uint64(0)
        for entry in range(item_starts[item], item_starts[item + 1]):
            user, weight = users[entry], item_values[entry]
            for place in range(np.uint64(user_starts[user]), np.uint64(user_starts[user + 1])):
                other = np.uint32(items[place])
                gram[other] += weight * user_values[place]
                met[count] = other
                count += is_new[other]
                is_new[other] = 0
        for place in range(pair_starts[item], pair_starts[item + 1]):
            other = np.uint32(partners[place])
            gram[other] += pair_values[place]
            met[count] = other
            count += is_new[other]
            is_new[other] = 0
        heap, heap_items = remainders[item], nearest[item]
        for place in range(count):
            other = met[place]
            if gram[other] > heap[0] and other != item:
                explained = splat(0)
                for k in range(0, basis.shape[1], LANES):
                    explained += load(basis, item, k) * load(basis, other, k)
                remainder = gram[other] - total(explained)
                if remainder > heap[0]:
                    replace_worst(heap, heap_items, len(heap), remainder, int(other))
            gram[other], is_new[other] = 0, 1


@kernel
def _curvatures(first: int, last: int, nearest: Codes, remainders: Floats, own: Floats, out: Floats) -> None:
    """r' R r, for each item's remainders r and the stored part of the remainder R."""
    spread = np.zeros(len(own) + 1, np.float32)  # UNKNOWN lands in the spare place
    for item in range(first, last):
        for place, other in enumerate(nearest[item]):
            spread[other] = remainders[item, place]
        curvature = np.float32(0)
        for other in nearest[item]:
            if other != UNKNOWN:
                product = own[other] * spread[other]
                for place in range(nearest.shape[1]):
                    product += remainders[other, place] * spread[nearest[other, place]]
                curvature += product * spread[other]
        out[item] = curvature
        for other in nearest[item]:
            spread[other] = 0
