"""Short dense vectors from a sparse matrix."""

import numpy as np

from hushrec.arrays import Array, Codes, Floats
from hushrec.models.rows import Rows
from hushrec.models.simd import AHEAD, LANES, aligned_zeros, load, padded, prefetch, round_up, splat, store
from hushrec.models.threads import kernel, run_on_rows

_ROWS_AT_ONCE = 4096


def multiply(rows: Rows, dense: Array) -> Floats:
    """rows @ dense"""
    product = aligned_zeros(len(rows), dense.shape[1])
    run_on_rows(_multiply, rows.starts, rows.columns, rows.values, padded(dense), product)
    return product[:, : dense.shape[1]]


def leading_directions(rows: Rows, count: int, random: np.random.Generator, rounds: int = 4) -> tuple[Floats, Floats]:
    """The leading right singular vectors, a row per column of `rows`, and their values. There may be fewer."""
    basis = random.standard_normal((rows.width, round_up(count + LANES // 2)), np.float32)
    for _ in range(rounds):
        basis = _orthogonalise(
            rows.total(lambda block, basis: multiply(block.transposed, multiply(block, basis)), basis)
        )
    squares, rotation = np.linalg.eigh(rows.total(lambda block, basis: _gram(multiply(block, basis)), basis))
    order = np.argsort(-squares)[:count]
    return basis @ rotation[:, order].astype(np.float32), np.sqrt(np.maximum(squares[order], 0)).astype(np.float32)


def _orthogonalise(matrix: Floats) -> Floats:
    """Through the small Gram matrix, which is far faster than QR on a tall one. Empty directions are dropped."""
    squares, rotation = np.linalg.eigh(_gram(matrix))
    kept = squares > 1e-10 * squares.max(initial=1e-20)
    return np.asarray(matrix @ (rotation[:, kept] / np.sqrt(squares[kept])), np.float32)


def _gram(matrix: Floats) -> Array:
    """In double precision, a slice at a time."""
    parts = (matrix[first : first + _ROWS_AT_ONCE].astype(np.float64) for first in range(0, len(matrix), _ROWS_AT_ONCE))
    return sum((part.T @ part for part in parts), np.zeros((matrix.shape[1],) * 2))


@kernel
def _multiply(first: int, last: int, starts: Array, columns: Codes, values: Floats, dense: Floats, out: Floats) -> None:
    final = np.uint64(len(columns) - 1)
    for row in range(first, last):
        for k in range(0, dense.shape[1], LANES):
            summed = splat(0)
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                prefetch(dense, columns[min(entry + np.uint64(AHEAD), final)], k)
                summed += load(dense, columns[entry], k) * values[entry]
            store(out, row, k, summed)
