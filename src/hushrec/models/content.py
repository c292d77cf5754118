"""Estimates from what items are about."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from hushrec.arrays import Floats
from hushrec.errors import HushrecError
from hushrec.models.baseline import Baseline
from hushrec.models.embedding import leading_directions, multiply
from hushrec.models.factors import Factors, unit_rows
from hushrec.models.linear import solve_rows
from hushrec.models.protocol import TrainingSet
from hushrec.models.rows import Rows
from hushrec.models.threads import one_blas_thread
from hushrec.settings import Settings


def topics_of(features: Rows, count: int, random: np.random.Generator) -> Floats:
    """A unit vector per item, by latent semantic analysis. An item without features gets zeros."""
    return unit_rows(multiply(features, leading_directions(features, count, random)[0]))


class Content(Settings):
    """estimate = mean + b_u + b_i + w_u . t_i, where t_i holds the topics of the item's details.

    w_u is a ridge regression on the user's own ratings. b_i is shrunk toward what the topics predict, which is all
    that an item nobody has rated gets.
    """

    reads_content: ClassVar[bool] = True

    topics: int = Field(default=31, ge=1, le=1024)
    regularisation: float = Field(default=5, gt=0)
    item_shrinkage: float = Field(default=10, gt=0)

    def fit(self, data: TrainingSet, seed: int) -> Factors:
        if data.features is None:
            raise HushrecError(
                "This model learns from item details. Add --items FILE, with titles, tags or categories."
            )
        with one_blas_thread():
            topics = topics_of(data.features, self.topics, np.random.default_rng(seed))
            by_item, counts = data.by_item, data.item_counts
            user_bias = np.zeros(data.n_users, np.float32)
            shoppers = Baseline().fit(data, seed).user_bias
            user_bias[: len(shoppers)] = shoppers
            sums = by_item.sums(by_item.values - data.mean - user_bias[by_item.columns])
            trust = counts / (counts + self.item_shrinkage)
            gram = (topics.T * trust) @ topics + np.eye(topics.shape[1])
            expected = topics @ np.linalg.solve(gram, topics.T @ (sums / (counts + self.item_shrinkage)))
        item_bias = ((sums + self.item_shrinkage * expected) / (counts + self.item_shrinkage)).astype(np.float32)

        design = np.column_stack([np.ones(data.n_items, np.float32), topics])
        targets = data.values - np.float32(data.mean) - item_bias[data.items]
        solved = solve_rows(data.by_user, targets, design, self.regularisation * np.eye(design.shape[1]))
        tastes = solved[: len(shoppers)].astype(np.float32)
        return Factors(data.mean, tastes[:, 0].copy(), item_bias, tastes[:, 1:].copy(), topics)
