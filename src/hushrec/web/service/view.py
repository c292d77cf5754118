"""The model that answers, with today's catalogue and stock."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from hushrec.arrays import Mask
from hushrec.assignments import caps_by_name, values_by_name
from hushrec.data.ids import IdColumn
from hushrec.market.basis import WORDS
from hushrec.market.device import FEWEST_PEOPLE
from hushrec.market.filters import Filter
from hushrec.market.recommender import Lists, Recommender, Shoppers
from hushrec.web.service.store.catalog import Details, as_catalog

DECIMALS = 8


@dataclass(frozen=True, eq=False)
class Loaded:
    number: int
    revision: int
    """It has seen every write up to this one."""
    model: Recommender
    for_devices: bytes

    @cached_property
    def etag(self) -> str:
        return f'"{hashlib.sha256(self.for_devices).hexdigest()[:32]}"'

    @cached_property
    def rare(self) -> Mask:
        """Items that so few people picked that answers about them would show those people's baskets."""
        pickers = np.bincount(self.model.state.seen_items, minlength=len(self.model.items))
        return (pickers > 0) & (pickers < FEWEST_PEOPLE)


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
        def narrowed(where: tuple[str, ...], max_per: tuple[str, ...], for_shopper: bool) -> Filter:
            model = self._detailed if where or max_per else self.model
            within = replace(self.in_stock, allowed=self.in_stock.allowed & ~(self.loaded.rare & for_shopper))
            return model.filter(where=values_by_name(where), max_per=caps_by_name(max_per), within=within)

        return narrowed

    @cached_property
    def _detailed(self) -> Recommender:
        state = self.model.state
        return Recommender(replace(state, details=as_catalog(self.details).details_for(state.items)))

    def lists(
        self, users: list[str], n: int, allowed: Filter, refitted: Shoppers | None = None, include_seen: bool = False
    ) -> list[list[Any]]:
        """What `recommend` gives, without the cost of a data frame."""
        return self.rows(self.model.lists(IdColumn.from_names(users), n, allowed, refitted, include_seen=include_seen))

    def rows(self, lists: Lists) -> list[list[Any]]:
        names, ranks = self.model.items, range(1, lists.items.shape[1] + 1)
        rows = zip(lists.items.tolist(), np.round(lists.scores, DECIMALS).tolist(), lists.basis.tolist(), strict=True)
        return [
            [
                {"rank": rank, "item": names[item], "score": score, "basis": WORDS[basis]}
                for rank, item, score, basis in zip(ranks, *row, strict=True)
                if item >= 0
            ]
            for row in rows
        ]
