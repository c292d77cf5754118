"""One fold of an evaluation: what may be trained on, and scoring against what may not."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hushrec.arrays import UNKNOWN, Array, Codes, Mask
from hushrec.data.ids import IdColumn, Ids
from hushrec.data.ratings import Ratings
from hushrec.evaluation.metrics import LIST_LENGTH, Tallies, list_quality, tally
from hushrec.market.recommender import Recommender
from hushrec.models.protocol import LIKED

MOST_LISTED_USERS = 10_000


@dataclass(frozen=True)
class Fold:
    everything: Ratings
    """A row per pair of user and item, from ratings or else from events."""
    rated: Mask
    """Which rows are true ratings."""
    own: Mask
    """Which rows the marketplace may train on."""
    test: Mask
    seed: int

    @property
    def _n_users(self) -> int:
        return len(self.everything.users.ids)

    def _segments(self, rows: Array) -> dict[str, Mask]:
        """For some test rows: all of them, and those whose user or item the marketplace has not seen."""
        segments = {"": np.ones(len(rows), bool)}
        for name, column in (("_new_users", self.everything.users), ("_new_items", self.everything.items)):
            segments[name] = np.bincount(column.codes[self.own], minlength=len(column.ids))[column.codes[rows]] == 0
        return segments

    def score(self, model: Recommender, *, lists: bool = True) -> Tallies:
        estimates = model.estimate(self.everything.users.take(self._scored), self.everything.items.take(self._scored))[
            0
        ]
        tallies = self._error_tallies(estimates) if model.estimates_ratings else {}
        if not lists:
            return tallies
        listed = model.lists(IdColumn(self.everything.users.ids, self.listed_users), LIST_LENGTH, model.filter()).items
        return tallies | self.list_tallies(listed, model.state.items)

    def score_mean(self) -> Tallies:
        known = self.everything.values[self.own & self.rated]
        return self._error_tallies(np.full(len(self._scored), known.mean())) if len(known) else {}

    def score_bestsellers(self) -> Tallies:
        """The items with the most rows, without those that the user has."""
        users, items = self.everything.users.codes[self.own], self.everything.items.codes[self.own]
        order = np.argsort(-np.bincount(items), kind="stable")[: len(np.unique(items))]
        lists = np.full((len(self.listed_users), LIST_LENGTH), UNKNOWN, np.int32)
        for row, user in enumerate(self.listed_users):
            seen = set(items[slice(*np.searchsorted(users, np.array([user, user + 1], users.dtype)))].tolist())
            unseen = [item for item in order[: LIST_LENGTH + len(seen)].tolist() if item not in seen][:LIST_LENGTH]
            lists[row, : len(unseen)] = unseen
        return self.list_tallies(lists, self.everything.items.ids)

    @cached_property
    def _scored(self) -> Array:
        return np.flatnonzero(self.test & self.rated)

    def _error_tallies(self, estimates: Array) -> Tallies:
        misses, users = (
            np.abs(estimates - self.everything.values[self._scored]),
            self.everything.users.codes[self._scored],
        )
        return {
            metric + segment: tally(users, values, self._n_users, among)
            for metric, values in (("rmse", misses**2), ("mae", misses))
            for segment, among in self._segments(self._scored).items()
        }

    @cached_property
    def _relevant(self) -> Array:
        """Held-out events, and held-out ratings in the top quarter of the scale, for a sample of the users."""
        liked = self.everything.scale.to_standard(self.everything.values) >= LIKED - 1e-9
        rows = np.flatnonzero(self.test & (liked | ~self.rated))
        users = np.unique(self.everything.users.codes[rows])
        sample = np.random.default_rng(self.seed).permutation(users)[:MOST_LISTED_USERS]
        return rows[np.isin(self.everything.users.codes[rows], sample)]

    @cached_property
    def listed_users(self) -> Codes:
        return np.unique(self.everything.users.codes[self._relevant])

    def list_tallies(self, lists: Codes, items: Ids) -> Tallies:
        """Score a list of `items` for each listed user."""
        lists = np.pad(lists, ((0, 0), (0, LIST_LENGTH - lists.shape[1])), constant_values=UNKNOWN)
        rows = np.searchsorted(self.listed_users, self.everything.users.codes[self._relevant])
        relevant = self.everything.items.take(self._relevant).codes_in(items)
        tallies: Tallies = {}
        for segment, among in self._segments(self._relevant).items():
            present = np.bincount(rows[among], minlength=len(lists)) > 0
            for metric, values in list_quality(lists, rows[among], relevant[among]).items():
                tallies[metric + segment] = tally(self.listed_users, values, self._n_users, present)
        shown = self.everything.items.ids.find(items.pick(np.unique(lists[lists >= 0])))
        tallies["coverage"] = np.array([[np.count_nonzero(shown >= 0)], [len(self.everything.items.ids)]], np.float32)
        return tallies
