"""The model that answers, with today's catalogue and stock."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from hushrec.assignments import caps_by_name, values_by_name
from hushrec.data.ids import IdColumn
from hushrec.market.basis import WORDS
from hushrec.market.filters import Filter
from hushrec.market.recommender import Recommender
from hushrec.web.service.store.catalog import Details, as_catalog

DECIMALS = 8


@dataclass(frozen=True)
class Loaded:
    number: int
    revision: int
    """It has seen every write up to this one."""
    model: Recommender
    for_devices: bytes


@dataclass(frozen=True, eq=False)
class View:
    loaded: Loaded
    details: Mapping[str, Details]
    out_of_stock: frozenset[str]

    @property
    def model(self) -> Recommender:
        return self.loaded.model

    @cached_property
    def in_stock(self) -> Filter:
        everything = self.model.filter()
        allowed, gone = everything.allowed.copy(), self.model.state.items.find(self.out_of_stock)
        allowed[gone[gone >= 0]] = False
        return replace(everything, allowed=allowed)

    @cached_property
    def narrowed(self) -> Any:
        """The filter for tuples of `where` and `max_per` options. A shop asks for the same few again and again."""

        @lru_cache(maxsize=256)
        def narrowed(where: tuple[str, ...], max_per: tuple[str, ...]) -> Filter:
            model = self._detailed if where or max_per else self.model
            return model.filter(where=values_by_name(where), max_per=caps_by_name(max_per), within=self.in_stock)

        return narrowed

    @cached_property
    def _detailed(self) -> Recommender:
        state = self.model.state
        return Recommender(replace(state, details=as_catalog(self.details).details_for(state.items)))

    def plain_lists(self, users: list[str], n: int) -> list[list[dict[str, object]]]:
        """What `recommend` gives with no options, without the cost of a data frame."""
        ids = self.model.state.users
        lists, names = self.model.lists(IdColumn(ids, ids.find(users)), n, self.in_stock), self.model.items
        rows = zip(lists.items.tolist(), np.round(lists.scores, DECIMALS).tolist(), lists.basis.tolist(), strict=True)
        return [
            [
                {"rank": rank, "item": names[item], "score": score, "basis": WORDS[basis]}
                for rank, item, score, basis in zip(range(1, n + 1), *row, strict=False)
                if item >= 0
            ]
            for row in rows
        ]
