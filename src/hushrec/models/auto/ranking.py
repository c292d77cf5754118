"""The trained form of `auto`: lists sorted by the chance that a shopper will both pick an item and like it."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from hushrec.arrays import UNKNOWN, Array, Codes, Floats
from hushrec.models.auto.picks import Picks
from hushrec.models.auto.tastes import Tastes
from hushrec.models.factors import dot_with_tiles, unit_rows
from hushrec.models.protocol import Fitted, unpacked
from hushrec.models.rows import Rows
from hushrec.models.simd import LANES, aligned_zeros, load, splat, store, total
from hushrec.models.threads import kernel, run_on_range

_STRENGTH_STEPS = 200
"""A history holds strengths in bytes: this many stand for a purchase or a rating."""
LIKING_SLOPE = 0.85
"""x / sqrt(1 + x^2) at this slope stays close to the normal curve, and needs no exponential."""


@dataclass(frozen=True)
class Ranker(Fitted):
    kind = "auto"
    scores_are_ratings = False
    per_user = ("tastes.users", "tastes.user_noise")
    per_pick = ("strengths",)

    picks: Picks
    tastes: Tastes | None
    liked: float
    """Where a rating starts to count as liked, on the range 1 to 5."""
    seen_starts: Array
    seen_items: Codes
    strengths: Array

    @classmethod
    def of(cls, picks: Picks, tastes: Tastes | None, liked: float, history: Rows) -> "Ranker":
        strengths = history.gathered(lambda block: np.rint(block.values * _STRENGTH_STEPS).astype(np.uint8))
        return cls(picks, tastes, liked, history.starts, history.gathered_columns, strengths)

    @property
    def estimates_ratings(self) -> bool:
        return self.tastes is not None

    def estimate(self, users: Codes, items: Codes) -> Array:
        return self.tastes.estimate(users, items) if self.tastes else np.full(len(users), np.nan, np.float32)

    def interval(self, users: Codes, items: Codes) -> Array | None:
        if self.tastes is None:
            return None
        return np.asarray(
            self.tastes.estimate(users, items) + self.tastes.margins[:, None] * self.tastes.spread(users, items)
        )

    def scores(self, users: Codes, n_items: int) -> Floats:
        scores = self._pick_scores(users)
        self._weigh(scores, users, np.float32(self.picks.popularity_weight))
        return scores

    def general_scores(self) -> Floats:
        scores = aligned_zeros(1, len(self.picks.norms))
        self._weigh(scores, np.array([UNKNOWN], np.int32), np.float32(1))
        return scores[0, : len(self.picks.norms)]

    def _pick_scores(self, users: Codes) -> Floats:
        picks, history = self.picks, (users, self.seen_starts, self.seen_items, self.strengths)
        summed = np.empty((len(users), picks.sources.shape[1]), np.float32)
        _sum_sources(*history, picks.sources, summed)
        scores = dot_with_tiles(summed, np.zeros(len(users), np.float32), picks.tiles)
        _add_links(*history, picks.link_starts, picks.link_items, picks.link_weights, scores)
        return scores

    def _weigh(self, scores: Floats, users: Codes, share: np.float32) -> None:
        """Add a little popularity to the chance of a pick, and multiply by the chance of a liking."""
        if tastes := self.tastes:
            vectors = tastes.users[users]
            leads = vectors[:, 0] + np.float32((tastes.mean - self.liked) / tastes.deviation)
            slopes = np.float32(LIKING_SLOPE) * np.sqrt(tastes.user_noise[users, 0])
            margins = dot_with_tiles(vectors[:, 1:], leads, tastes.tiles)
        else:
            margins, slopes = np.ones_like(scores), np.full(len(users), 1e6, np.float32)
        _weigh(scores, self.picks.popularity, share, margins, slopes)

    def fold_in(self, newcomers: Rows, events: Rows | None = None) -> "Ranker":
        history = newcomers.history(events)
        return self.of(self.picks, self.tastes and self.tastes.fold_in(newcomers, history), self.liked, history)

    @cached_property
    def _directions(self) -> Floats | None:
        return unit_rows(self.tastes.items[:-1, 1:]) if self.tastes else None

    def similarity(self, items: Codes) -> Array:
        """Picked together, with popularity taken out, and liked by the same people."""
        norms = self.picks.norms
        basket = self.of(
            self.picks, None, 0, Rows(np.array([0, len(items)]), items, np.ones(len(items), np.float32), len(norms))
        )
        scores = basket._pick_scores(np.zeros(1, np.int32))[0, : len(norms)] * norms[items].mean() / norms / len(items)
        if self._directions is not None:
            scores *= 1 + 0.5 * self._directions @ self._directions[items].mean(axis=0)
        return np.where(scores > 1e-6, scores, 0)

    def reasons(self, users: Codes, items: Codes) -> Codes:
        picks, found = self.picks, np.empty(len(users), np.int32)
        links = picks.links.transposed
        run_on_range(
            _strongest_reasons, len(users), users, items, self.seen_starts, self.seen_items, self.strengths,
            picks.sources, picks.targets, links.starts, links.columns, links.values, found, cost=100,
        )  # fmt: skip
        return found

    def arrays(self) -> dict[str, Array]:
        """The model file already holds who has seen what."""
        parts = {name: part for name, part in (("picks", self.picks), ("tastes", self.tastes)) if part}
        nested = {
            f"{name}.{field.name}": np.asarray(getattr(part, field.name))
            for name, part in parts.items()
            for field in fields(part)
        }
        return nested | {"liked": np.asarray(self.liked), "strengths": self.strengths}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "Ranker":
        tastes = unpacked(Tastes, arrays, "tastes.") if "tastes.mean" in arrays else None
        parts: dict[str, Any] = {"picks": unpacked(Picks, arrays, "picks."), "tastes": tastes}
        return unpacked(cls, arrays | parts)


@kernel
def _sum_sources(users: Codes, starts: Array, seen: Codes, strengths: Array, sources: Floats, out: Floats) -> None:
    for row, user in enumerate(users):
        for k in range(0, sources.shape[1], LANES):
            summed = splat(0)
            for entry in range(np.uint64(starts[user]), np.uint64(starts[user + 1])):
                summed += load(sources, seen[entry], k) * strengths[entry]
            store(out, row, k, summed / _STRENGTH_STEPS)


@kernel
def _add_links(
    users: Codes,
    starts: Array,
    seen: Codes,
    strengths: Array,
    link_starts: Array,
    linked: Codes,
    weights: Floats,
    scores: Floats,
) -> None:
    for row, user in enumerate(users):
        line = scores[row]
        for entry in range(starts[user], starts[user + 1]):
            item, strength = seen[entry], np.float32(strengths[entry] / _STRENGTH_STEPS)
            for link in range(np.uint64(link_starts[item]), np.uint64(link_starts[item + 1])):
                line[np.uint32(linked[link])] += strength * weights[link]


@kernel
def _weigh(scores: Floats, popularity: Floats, share: np.float32, margins: Floats, slopes: Floats) -> None:
    half, one = np.float32(0.5), np.float32(1)
    for row in range(len(scores)):
        line, margin, slope = scores[row], margins[row], slopes[row]
        for item in range(len(popularity)):
            lead = margin[item] * slope
            liking = half + half * lead / np.sqrt(one + lead * lead)
            line[item] = (max(line[item], np.float32(0)) + share * popularity[item]) * liking


@kernel
def _strongest_reasons(
    first: int, last: int, users: Codes, items: Codes, starts: Array, seen: Codes, strengths: Array,
    sources: Floats, targets: Floats, link_starts: Array, linked: Codes, weights: Floats, found: Codes,
) -> None:  # fmt: skip
    links = np.zeros(len(sources), np.float32)
    for pair in range(first, last):
        user, item = users[pair], items[pair]
        for link in range(link_starts[item], link_starts[item + 1]):
            links[linked[link]] = weights[link]
        found[pair], largest = UNKNOWN, 1e-6 * _STRENGTH_STEPS
        for entry in range(starts[user], starts[user + 1]):
            product = splat(0)
            for k in range(0, sources.shape[1], LANES):
                product += load(sources, seen[entry], k) * load(targets, item, k)
            part = (total(product) + links[seen[entry]]) * strengths[entry]
            if part > largest and seen[entry] != item:
                found[pair], largest = seen[entry], part
        for link in range(link_starts[item], link_starts[item + 1]):
            links[linked[link]] = 0
