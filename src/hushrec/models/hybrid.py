"""A blend of collaborative and content-based estimates."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from hushrec.arrays import Array, Doubles
from hushrec.models.content import Content
from hushrec.models.factors import Factors
from hushrec.models.protocol import TrainingSet
from hushrec.models.svd import SVD
from hushrec.models.threads import one_blas_thread
from hushrec.settings import Settings


class Hybrid(Settings):
    """estimate = mean + a weighted sum of the biases and dot products of `svd` and `content`

    The six weights are fitted on training ratings that the parts have not seen. The parts then train on everything.
    """

    reads_content: ClassVar[bool] = True

    collaborative: SVD = Field(default_factory=SVD)
    content: Content = Field(default_factory=Content)
    held_out: float = Field(default=0.1, gt=0, le=0.5)

    def fit(self, data: TrainingSet, seed: int) -> Factors:
        weights = self._weights(data, seed).astype(np.float32)
        parts = self.collaborative.fit(data, seed), self.content.fit(data, seed)
        users, items, tastes = ([*zip(row, parts, strict=True)] for row in weights.T)
        item_bias = sum(weight * part.item_bias for weight, part in items)
        return Factors(
            data.mean,
            np.asarray(sum(weight * part.user_bias for weight, part in users)),
            np.where(data.item_counts > 0, item_bias, parts[1].item_bias),
            np.hstack([weight**0.5 * part.user_factors for weight, part in tastes]),
            np.hstack([weight**0.5 * part.item_factors for weight, part in tastes]),
        )

    def _weights(self, data: TrainingSet, seed: int) -> Doubles:
        """A row per part, and a column each for its user bias, item bias and dot product."""
        from scipy.optimize import nnls

        held = np.random.default_rng(seed).random(len(data.values)) < self.held_out
        held &= data.users < data.n_users - data.representatives
        held[0] = False
        rest = replace(data, by_user=data.by_user.kept(~held))
        users, items = data.users[held], data.items[held]
        terms: list[Array] = []
        for part in (self.collaborative.fit(rest, seed), self.content.fit(rest, seed)):
            biases = [part.user_bias[users], part.item_bias[items]]
            terms += [*biases, part.estimate(users, items) - part.mean - sum(biases)]
        # A light pull toward an even blend decides when there is little to go on.
        design = np.vstack([np.column_stack(terms), np.eye(len(terms))])
        with one_blas_thread():
            weights, _ = nnls(design, np.append(data.values[held] - rest.mean, np.full(len(terms), 0.5)))
        return np.reshape(weights, (2, 3))
