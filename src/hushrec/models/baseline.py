"""The mean, and how far each user and each item lies from it."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from hushrec.arrays import Array, Codes, Floats
from hushrec.models.factors import Factors
from hushrec.models.protocol import TrainingSet
from hushrec.models.rows import Rows
from hushrec.models.threads import kernel, run_on_rows
from hushrec.settings import Settings


class Baseline(Settings):
    """estimate = mean + b_u + b_i, by alternating shrunk averages."""

    runs_on_cluster: ClassVar[bool] = True

    rounds: int = Field(default=10, ge=1, le=10_000)
    item_shrinkage: float = Field(default=10, gt=0)
    user_shrinkage: float = Field(default=15, gt=0)

    def fit(self, data: TrainingSet, seed: int) -> Factors:
        user_bias = np.zeros(data.n_users, np.float32)
        for _ in range(self.rounds):
            item_bias = data.by_item.gathered(_biases, data.mean, self.item_shrinkage, user_bias)
            user_bias = data.by_user.gathered(_biases, data.mean, self.user_shrinkage, item_bias)
        no_factors = np.zeros((data.n_users, 0), np.float32), np.zeros((data.n_items, 0), np.float32)
        return Factors.trained(data, user_bias, item_bias, *no_factors)


def _biases(rows: Rows, mean: float, shrinkage: float, other: Floats) -> Floats:
    own = np.empty(len(rows), np.float32)
    run_on_rows(_shrunk_means, rows.starts, rows.columns, rows.values, mean, float(shrinkage), other, own)
    return own


@kernel
def _shrunk_means(
    first: int, last: int, starts: Array, columns: Codes, values: Floats,
    mean: float, shrinkage: float, other: Floats, own: Floats,
) -> None:  # fmt: skip
    for row in range(first, last):
        residual = 0.0
        for entry in range(starts[row], starts[row + 1]):
            residual += values[entry] - mean - other[columns[entry]]
        own[row] = residual / (shrinkage + starts[row + 1] - starts[row])
