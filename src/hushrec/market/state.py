"""Everything that a trained recommender knows."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from hushrec.arrays import Array, Codes, Floats
from hushrec.data.ids import Ids
from hushrec.data.scale import Scale
from hushrec.models.protocol import Fitted
from hushrec.settings import Strict


class SellerSummary(Strict):
    seller: str
    mode: str
    items: int
    """How many of its items were used."""
    weight: float | None = None
    """From 0 to 1, if the model weighs sellers."""
    why: str | None = None
    pairs_weight: float | None = None

    def __str__(self) -> str:
        text = f"{self.seller}: {self.mode}, {self.items:,} items used"
        if self.weight is not None:
            text += f", weight {self.weight:.2f} ({self.why})"
        return text if self.pairs_weight is None else f"{text}; its pairs have weight {self.pairs_weight:.2f}"


class Summary(Strict):
    """How the model was made."""

    model: str
    settings: dict[str, Any]
    seed: int
    scale: tuple[float, float]
    step: float
    mean: float
    """The training mean, on the range 1 to 5."""
    ratings: int
    events: int
    reports: dict[str, int]
    """How many came from each mechanism."""
    sellers: list[SellerSummary]


@dataclass(frozen=True)
class State:
    summary: Summary
    fitted: Fitted
    users: Ids
    items: Ids
    seen_starts: Array
    seen_items: Codes
    """User u has seen `seen_items[seen_starts[u]:seen_starts[u + 1]]`."""
    item_basis: Array
    """The Basis of a personal answer about each item: MEAN where the model knows nothing of it."""
    general_scores: Floats
    """What the list for an unknown shopper is sorted by."""
    details: pl.DataFrame
    """The catalogue's other columns, a row per item."""

    @property
    def scale(self) -> Scale:
        return Scale(*self.summary.scale, self.summary.step)
