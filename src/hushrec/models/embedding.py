"""Short dense vectors from a sparse matrix."""

import numpy as np

from hushrec.arrays import Array, Codes, Floats
from hushrec.models.rows import Rows
from hushrec.models.simd import LANES, aligned_zeros, load, padded, round_up, splat, store
from hushrec.models.threads import kernel, run_on_rows


def multiply(rows: Rows, dense: Array) -> Floats:
    """rows @ dense"""
    product = aligned_zeros(len(rows), dense.shape[1])
    run_on_rows(_multiply, rows.starts, rows.columns, rows.values, padded(dense), product)
    return product[:, : dense.shape[1]]


def leading_directions(rows: Rows, count: int, random: np.random.Generator, rounds: int = 4) -> tuple[Floats, Floats]:
    """The leading right singular vectors, a row per column of `rows`, and their values. There may be fewer."""
    basis = random.standard_normal((rows.width, round_up(count + LANES // 2)), np.float32)
    for _ in range(rounds):
        basis = _orthogonalise(multiply(rows.transposed, multiply(rows, basis)))
    projected = multiply(rows, basis).astype(np.float64)
    squares, rotation = np.linalg.eigh(projected.T @ projected)
    order = np.argsort(-squares)[:count]
    return basis @ rotation[:, order].astype(np.float32), np.sqrt(np.maximum(squares[order], 0)).astype(np.float32)


def _orthogonalise(matrix: Floats) -> Floats:
    """Through the small Gram matrix, which is far faster than QR on a tall one. Empty directions are dropped."""
    wide = matrix.astype(np.float64)
    squares, rotation = np.linalg.eigh(wide.T @ wide)
    kept = squares > 1e-10 * squares.max(initial=1e-20)
    return np.asarray(wide @ (rotation[:, kept] / np.sqrt(squares[kept])), np.float32)


@kernel
def _multiply(first: int, last: int, starts: Array, columns: Codes, values: Floats, dense: Floats, out: Floats) -> None:
    for row in range(first, last):
        for k in range(0, dense.shape[1], LANES):
            summed = splat(0)
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                summed += load(dense, columns[entry], k) * values[entry]
            store(out, row, k, summed)
