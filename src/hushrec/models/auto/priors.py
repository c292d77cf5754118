"""What to expect of a user's or an item's vector before its own ratings: a regression on its traits."""

import numpy as np

from hushrec.arrays import Array, Doubles, Floats

_BIAS_VARIANCE = 0.15
_FACTORS_VARIANCE = 0.15
"""Both are shares of the ratings' variance, and only a start: they weigh as much as _GUESS_WEIGHT rows."""
_GUESS_WEIGHT = 100
_TRAIT_RIDGE = 600


class Prior:
    """vector ~ Normal(traits @ weights, inverse of precision). Each trait learns its own ridge."""

    def __init__(self, traits: Floats, size: int) -> None:
        self.traits = traits
        self._gram = (traits.T @ traits).astype(np.float64)
        self._ridges = np.full(traits.shape[1], float(_TRAIT_RIDGE))
        self._guess = np.diag([_BIAS_VARIANCE, *[np.sqrt(_FACTORS_VARIANCE / (size - 1))] * (size - 1)])
        self.weights: Doubles = np.zeros((traits.shape[1], size))
        self.covariance: Doubles = self._guess

    def draw(self, vectors: Floats, random: np.random.Generator, *, settled: bool) -> tuple[Floats, Floats]:
        """Redraw the prior from the vectors. Returns the pulls and the precision for `draw_rows`."""
        moments = (self.traits.T @ vectors).astype(np.float64)
        uncertainty = np.linalg.inv(self._gram + np.diag(self._ridges))
        self.weights = uncertainty @ moments
        if settled:
            scatter = vectors.T @ vectors - moments.T @ self.weights + _GUESS_WEIGHT * self._guess
            self.covariance = scatter / (len(vectors) + _GUESS_WEIGHT)
        noise = np.linalg.cholesky(uncertainty) @ random.standard_normal(moments.shape)
        weights: Array = self.weights + noise @ np.linalg.cholesky(self.covariance).T
        precision = np.linalg.inv(self.covariance)
        pulls = weights @ precision
        if settled:
            self._ridges = (len(precision) + 2) / ((pulls * weights).sum(axis=1) + 2 / _TRAIT_RIDGE)
        return self.traits @ pulls.astype(np.float32), precision.astype(np.float32)
