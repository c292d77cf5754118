"""What a model is given and what it must answer. Arrays in, arrays out: ids never get this far."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np

from hushrec.arrays import Array, Codes, Floats
from hushrec.errors import HushrecError
from hushrec.models.rows import Rows
from hushrec.models.simd import aligned_zeros

USES_USER = 1
USES_ITEM = 2


@dataclass(frozen=True)
class TrainingSet:
    """Ratings mapped to the range 1 to 5, sorted by user and then item. Users and items are numbered from 0."""

    by_user: Rows
    representatives: int = 0
    """How many of the last users stand for sellers."""
    features: Rows | None = None
    """A row of weighted terms per item, if the model `reads_content` and the catalogue has any."""

    @property
    def by_item(self) -> Rows:
        return self.by_user.transposed

    @property
    def users(self) -> Codes:
        return self.by_user.owners

    @property
    def items(self) -> Codes:
        return self.by_user.columns

    @property
    def values(self) -> Floats:
        return self.by_user.values

    @property
    def n_users(self) -> int:
        return len(self.by_user)

    @property
    def n_items(self) -> int:
        return self.by_user.width

    @cached_property
    def item_counts(self) -> Array:
        return np.bincount(self.items, minlength=self.n_items)

    @cached_property
    def mean(self) -> float:
        return float(self.values.mean(dtype=np.float64))


class Fitted(ABC):
    """A trained model. Only `estimate` is required; the rest have general defaults."""

    kind: ClassVar[str | None] = None
    """The name under which a built-in dataclass of arrays is saved."""
    falls_back: ClassVar[bool] = False
    """Whether an estimate for a known user and item may rest on less than both."""
    scores_at_once: ClassVar[int] = 1 << 17
    """How many scores to ask for in one call. By default, as many as stay in the processor's cache."""

    @abstractmethod
    def estimate(self, users: Codes, items: Codes) -> Array:
        """One unclipped estimate per pair, or NaN for none. An unknown user or item is -1."""

    def estimate_with_support(self, users: Codes, items: Codes) -> tuple[Array, Array]:
        """The estimates, and for each whether it USES_USER and USES_ITEM."""
        estimates = np.asarray(self.estimate(users, items))
        return estimates, ((users >= 0) * USES_USER + (items >= 0) * USES_ITEM) * ~np.isnan(estimates)

    def scores(self, users: Codes, n_items: int) -> Floats:
        """What lists are sorted by: a row per user, from `aligned_zeros`, and a column per item."""
        scores = aligned_zeros(len(users), n_items)
        items = np.tile(np.arange(n_items, dtype=np.int32), len(users))
        scores[:, :n_items] = np.reshape(self.estimate(np.repeat(users, n_items), items), (len(users), n_items))
        return scores

    def fold_in(self, newcomers: Rows) -> "Fitted":
        """A model with the same items, whose users are these rows."""
        raise HushrecError(f"{type(self).__name__} cannot score new shoppers. Give it a fold_in method, or retrain.")

    def similarity(self, items: Codes) -> Array | None:
        """How like these items each item is, or None to let shared raters decide."""
        return None

    def arrays(self) -> dict[str, Array]:
        """Everything that the model file must hold."""
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}  # type: ignore[arg-type]

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "Fitted":
        values: dict[str, Any] = {name: array.item() if array.ndim == 0 else array for name, array in arrays.items()}
        return cls(**values)


@runtime_checkable
class Model(Protocol):
    def fit(self, data: TrainingSet, seed: int) -> Fitted:
        """Train. The same data and seed must give the same result."""
