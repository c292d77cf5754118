"""A small ridge regression for each row of a sparse matrix."""

import numpy as np

from hushrec.arrays import Array, Codes, Doubles, Floats
from hushrec.models.rows import Rows
from hushrec.models.threads import kernel, run_on_rows


def solve_rows(rows: Rows, targets: Floats, design: Floats, penalty: Doubles) -> Doubles:
    """For each row, the w that minimises |targets - design[columns] w|^2 + w' penalty w."""
    solved = np.zeros((len(rows), design.shape[1]))
    run_on_rows(_solve_rows, rows.starts, rows.columns, targets, design, penalty, solved, cost=design.shape[1])
    return solved


@kernel
def _solve_rows(
    first: int,
    last: int,
    starts: Array,
    columns: Codes,
    targets: Floats,
    design: Floats,
    penalty: Doubles,
    out: Doubles,
) -> None:
    size = design.shape[1]
    for row in range(first, last):
        gram, solution = penalty.copy(), out[row]
        for entry in range(starts[row], starts[row + 1]):
            features = design[columns[entry]]
            for a in range(size):
                solution[a] += features[a] * targets[entry]
                _add_scaled(gram[a, a:], features[a:], np.float64(features[a]))
        # Elimination without pivoting is safe, as the matrix is positive definite. Only its upper half is kept.
        for a in range(size):
            for b in range(a + 1, size):
                ratio = gram[a, b] / gram[a, a]
                solution[b] -= ratio * solution[a]
                _add_scaled(gram[b, b:], gram[a, b:], -ratio)
        for a in range(size - 1, -1, -1):
            for b in range(a + 1, size):
                solution[a] -= gram[a, b] * solution[b]
            solution[a] /= gram[a, a]


@kernel
def _add_scaled(target: Doubles, source: Array, factor: float) -> None:
    for k in range(len(target)):
        target[k] += factor * source[k]
