"""What a model is given and what it must answer. Arrays in, arrays out: ids never get this far."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Literal, Protocol, TypeVar, runtime_checkable

import numpy as np

from hushrec.arrays import Array, Codes, Floats
from hushrec.errors import HushrecError
from hushrec.models.rows import Rows
from hushrec.models.simd import aligned_zeros

USES_USER = 1
USES_ITEM = 2
LIKED = 4
"""The least rating, on the range 1 to 5, that a list should aim for."""
INTERVAL = 0.9
"""The share of ratings that an estimate's interval should hold."""

Record = TypeVar("Record")


@dataclass(frozen=True)
class SellerEvidence:
    """All sellers' publications, weighed and pooled. Each array has a number per item."""

    offsets: Array
    """How far above the usual its sellers' customers rate it."""
    precisions: Array
    """One over the variance of each offset: 0 where sellers say nothing."""
    counts: Array
    pairs: Rows
    """How many extra shoppers picked both of two items."""
    paired: Array
    """How many of those extra shoppers picked it."""

    @classmethod
    def none(cls, n_items: int) -> "SellerEvidence":
        zeros = np.zeros(n_items, np.float32)
        return cls(zeros, zeros, zeros, Rows.empty(n_items, n_items), zeros)


@dataclass(frozen=True)
class TrainingSet:
    """Ratings mapped to the range 1 to 5, sorted by user and then item. Users and items are numbered from 0."""

    by_user: Rows
    representatives: int = 0
    """How many of the last users stand for sellers."""
    features: Rows | None = None
    """A row of weighted terms per item, if the model `reads_content` and the catalogue has any."""
    events: Rows | None = None
    """Purchases and clicks, with strengths up to 1, if the model `reads_evidence`."""
    evidence: SellerEvidence | None = None
    """What such a model gets in place of representative users."""
    reliability: Rows | None = None
    """With reports, a value is the rating to expect behind one, and this is the share of the variance that it keeps."""
    hidden_variance: float | None = None
    liked: float = LIKED - 0.5
    """Halfway between the lowest liked level and the one below it."""

    @cached_property
    def sellers(self) -> SellerEvidence:
        return self.evidence or SellerEvidence.none(self.n_items)

    @cached_property
    def history(self) -> Rows:
        return self.by_user.history(self.events)

    @cached_property
    def variance(self) -> float:
        """Of the ratings, also of those behind reports."""
        if self.hidden_variance is not None:
            return self.hidden_variance
        squares = self.by_user.total(
            lambda block, mean: np.square(block.values - mean).sum(dtype=np.float64), self.mean
        )
        return float(squares / self.by_user.size)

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

    @property
    def item_counts(self) -> Array:
        return self.by_user.column_counts

    @cached_property
    def mean(self) -> float:
        size = self.by_user.size
        return float(self.by_user.total(lambda block: block.values.sum(dtype=np.float64)) / size) if size else 3.0


class Fitted(ABC):
    """A trained model. Only `estimate` is required; the rest have general defaults."""

    kind: ClassVar[str | None] = None
    """The name under which a built-in dataclass of arrays is saved."""
    falls_back: ClassVar[bool] = False
    """Whether an estimate for a known user and item may rest on less than both."""
    scores_at_once: ClassVar[int] = 1 << 17
    """How many scores to ask for in one call. By default, as many as stay in the processor's cache."""
    per_user: ClassVar[tuple[str, ...]] = ()
    """Which of its `arrays` have a row per user, if it can be split among a cluster's workers."""
    per_pick: ClassVar[tuple[str, ...]] = ()
    """Which have an entry for each item of each user."""
    scores_are_ratings: ClassVar[bool] = True
    """Whether a list's scores are estimates, to be mapped to the marketplace's scale."""

    @property
    def estimates_ratings(self) -> bool:
        return True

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

    def interval(self, users: Codes, items: Codes) -> Array | None:
        """A row of low ends and a row of high ends, or None if the model has no intervals."""
        return None

    def reasons(self, users: Codes, items: Codes) -> Codes | None:
        """For each pair, the user's item that adds most to its score, or UNKNOWN. None if the model cannot say."""
        return None

    def general_scores(self) -> Floats | None:
        """What an unknown shopper's list is sorted by, or None for the items' shrunk means."""
        return None

    def arrays(self) -> dict[str, Array]:
        """Everything that the model file must hold."""
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}  # type: ignore[arg-type]

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "Fitted":
        """`arrays` also holds the recommender's `seen_starts` and `seen_items`."""
        return unpacked(cls, arrays)


def unpacked(kind: type[Record], arrays: dict[str, Any], prefix: str = "") -> Record:
    """A dataclass from the arrays that bear its fields' names."""
    values = {field.name: arrays[prefix + field.name] for field in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value.item() if getattr(value, "ndim", 1) == 0 else value for name, value in values.items()})


Ability = Literal["reads_content", "reads_evidence", "runs_on_cluster"]


def can(model: object, ability: Ability) -> bool:
    return bool(getattr(model, ability, False))


@runtime_checkable
class Model(Protocol):
    """It may also set any `Ability` to True, as a class attribute."""

    def fit(self, data: TrainingSet, seed: int) -> Fitted:
        """Train. The same data and seed must give the same result."""
