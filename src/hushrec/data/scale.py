"""The declared range of ratings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hushrec.arrays import Array, Doubles
from hushrec.errors import HushrecError

_LARGEST = 1e12
_MOST_LEVELS = 1_000_000


@dataclass(frozen=True)
class Scale:
    """Ratings run from `low` to `high`. Levels are `step` apart, and ratings between levels are accepted."""

    low: float
    high: float
    step: float

    @classmethod
    def of(cls, scale: "Scale | Sequence[float] | None" = None, step: float | None = None) -> "Scale":
        """By default 1 to 5, with a step of a quarter of the range."""
        if isinstance(scale, Scale):
            return scale if step is None else cls(scale.low, scale.high, step)
        try:
            low, high = (1.0, 5.0) if scale is None else map(float, scale)
            step = (high - low) / 4 if step is None else float(step)
        except (TypeError, ValueError):
            raise HushrecError(
                "A scale is two numbers, the lowest and the highest rating, such as (1, 5). A step is one."
            ) from None
        return cls(low, high, step)

    def __post_init__(self) -> None:
        if not -_LARGEST <= self.low < self.high <= _LARGEST:
            raise HushrecError(f"--scale needs a finite lowest rating and then a higher one, not {self}.")
        steps = self.span / self.step if self.step > 0 else 0
        if not (0.5 < steps < _MOST_LEVELS and math.isclose(steps, round(steps), rel_tol=1e-6)):
            raise HushrecError(f"--step {self.step:g} does not divide the scale {self} into whole steps.")

    def __str__(self) -> str:
        return f"{self.low:.12g} to {self.high:.12g}"

    @property
    def span(self) -> float:
        return self.high - self.low

    @property
    def bounds(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def n_levels(self) -> int:
        return round(self.span / self.step) + 1

    @property
    def levels(self) -> Doubles:
        return np.linspace(self.low, self.high, self.n_levels)

    def to_standard(self, ratings: Array) -> Doubles:
        """Map to 1 to 5, the range that every model's rates and priors assume."""
        values = np.subtract(ratings, self.low, dtype=np.float64)
        values *= 4 / self.span
        values += 1
        return values

    def from_standard(self, values: Array) -> Doubles:
        """Map back, and clip."""
        return np.clip(self.low + (np.asarray(values, np.float64) - 1) * (self.span / 4), self.low, self.high)

    def level_of(self, ratings: Array) -> Array:
        """The number of the nearest level. Halves go up, even where binary fractions leave them a hair short."""
        return np.asarray((ratings - self.low) / self.step + (0.5 + 1e-9)).astype(np.int64)

    def nearest_level(self, ratings: Array) -> Doubles:
        return np.asarray(self.levels[self.level_of(ratings)])


ScaleLike = Scale | Sequence[float] | None
