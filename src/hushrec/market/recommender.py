"""A trained model with ids, filters, fallbacks and the scale around it."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import polars as pl

from hushrec.arrays import UNKNOWN, Array, Codes, Doubles, Floats
from hushrec.data.events import read_events
from hushrec.data.ids import IdColumn, Ids, IdsLike
from hushrec.data.ratings import Ratings, read_true_ratings
from hushrec.data.reading import Source
from hushrec.errors import HushrecError, quote_some
from hushrec.files import PathLike, write_atomically
from hushrec.market.basis import Basis, basis_words
from hushrec.market.denoising import denoise
from hushrec.market.filters import Filter, FilterOptions, build_filter
from hushrec.market.lists import Seen, check_length, top_items, top_of
from hushrec.market.model_file import load_state, pack_state, state_from
from hushrec.market.sharing import split_by_user
from hushrec.market.similar import similar_scores
from hushrec.market.state import State
from hushrec.models.auto.ranking import Ranker
from hushrec.models.protocol import USES_ITEM, Fitted
from hushrec.models.rows import Rows
from hushrec.progress import task

log = logging.getLogger(__name__)

_ROWS_PER_BATCH = 200_000


@dataclass(frozen=True)
class Shoppers:
    """Users whom one fitted model can score: those it was trained on, or newcomers."""

    ids: Ids
    fitted: Fitted
    seen: Seen


@dataclass(frozen=True)
class Lists:
    """A row per user. A short list ends in UNKNOWN items."""

    items: Codes
    scores: Doubles
    basis: Array


class Recommender:
    """What `hushrec.train` and `hushrec.load` return. It never changes, and threads may share it."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.scale = state.scale
        self._trained = Shoppers(state.users, state.fitted, Seen(state.seen_starts, state.seen_items))

    def __repr__(self) -> str:
        return f"<Recommender {self.state.summary.model}: {len(self.users):,} users, {len(self.items):,} items>"

    @property
    def users(self) -> list[str]:
        return self.state.users.names

    @property
    def items(self) -> list[str]:
        return self.state.items.names

    @property
    def estimates_ratings(self) -> bool:
        """False for a model that learned from events alone."""
        return self.state.fitted.estimates_ratings

    def save(self, path: PathLike) -> None:
        """Write the model atomically, readable by its owner only."""
        write_atomically(path, pack_state(self.state), private=True)

    def predict(
        self,
        users: IdsLike | IdColumn,
        items: IdsLike | IdColumn,
        *,
        rated: Source | None = None,
        intervals: bool = False,
    ) -> pl.DataFrame:
        """`user,item,estimate,basis` for each pair, in order. Users in `rated` are scored from those rows alone.

        `intervals` adds `low` and `high`, which hold 90% of ratings.
        """
        if not self.estimates_ratings:
            raise HushrecError(
                "This model learned from events alone, so it estimates no ratings. Use recommend, or add ratings."
            )
        user_column, item_column = IdColumn.of(users), IdColumn.of(items)
        if len(user_column) == 1:
            user_column = user_column.take(np.zeros(len(item_column), np.intp))
        if len(user_column) != len(item_column):
            raise HushrecError(
                f"predict needs an item per user, not {len(user_column)} users and {len(item_column)} items."
            )
        newcomers = self.newcomers(rated)
        estimates, basis = self.estimate(user_column, item_column, newcomers)
        columns = {
            "user": user_column.text(),
            "item": item_column.text(),
            "estimate": estimates,
            "basis": basis_words(basis),
        }
        if intervals:
            columns["low"], columns["high"] = self.intervals(user_column, item_column, newcomers)
        return pl.DataFrame(columns)

    def recommend(
        self,
        users: IdsLike | None = None,
        n: int = 10,
        *,
        rated: Source | None = None,
        include_seen: bool = False,
        explain: bool = False,
        cluster: str | None = None,
        **filters: Unpack[FilterOptions],
    ) -> pl.DataFrame:
        """`user,rank,item,score,basis` for these users: by default those in `rated`, or else everyone.

        `explain` adds `because`, the user's item that did most to list this one, and the `estimate` of their rating.
        `cluster` is the address of a Dask scheduler, whose workers make everyone's lists.
        """
        return pl.concat(
            self.recommend_batches(
                users, n, rated=rated, include_seen=include_seen, explain=explain, cluster=cluster, **filters
            )
        )

    def recommend_batches(
        self,
        users: IdsLike | None = None,
        n: int = 10,
        *,
        rated: Source | None = None,
        include_seen: bool = False,
        explain: bool = False,
        cluster: str | None = None,
        **filters: Unpack[FilterOptions],
    ) -> Iterator[pl.DataFrame]:
        """The same as `recommend`, a frame at a time, in bounded memory."""
        check_length(n)
        allowed = self.filter(**filters)
        size = max(1, _ROWS_PER_BATCH // max(1, min(n, allowed.count)))
        if cluster is not None:
            if users is not None or rated is not None or not self.state.fitted.per_user:
                raise HushrecError("--cluster goes with --all, and with any model but knn.")
            options = {"n": n, "include_seen": include_seen, "explain": explain, "within": allowed}
            yield from self._batches_from(cluster, size, options)
            return
        newcomers = self.newcomers(rated)
        everyone = newcomers.ids if newcomers else self.state.users
        asked = IdColumn(everyone, np.arange(len(everyone), dtype=np.int32)) if users is None else IdColumn.of(users)
        with task("Recommending", len(asked)) as advance:
            for first in range(0, max(len(asked), 1), size):
                batch = asked.take(np.arange(first, min(first + size, len(asked))))
                lists = self.lists(batch, n, allowed, newcomers, include_seen=include_seen)
                frame = self._frame(lists, batch)
                yield self._explained(frame, newcomers) if explain else frame
                advance(len(batch))

    def _batches_from(self, cluster: str, size: int, options: dict[str, Any]) -> Iterator[pl.DataFrame]:
        from hushrec.cluster.workers import connect

        with connect(cluster) as workers, task("Recommending", len(self.users)) as advance:
            size = min(size, -(-len(self.users) // workers.count))
            about_items, shares = split_by_user(self.state, size)
            for frame in workers.stream(_lists_of_share, shares, about_items, options):
                yield frame
                advance(size)

    def similar(self, items: IdsLike, n: int = 10, **filters: Unpack[FilterOptions]) -> pl.DataFrame:
        """`rank,item,score,basis` for the items most like one item, or like a basket of them."""
        return self._frame(self.similar_list(items, n, self.filter(**filters)))

    def similar_list(self, items: IdsLike, n: int, allowed: Filter) -> Lists:
        """`similar` as arrays."""
        check_length(n)
        basket = IdColumn.of(items).ids
        if not len(basket):
            raise HushrecError("similar needs at least one item.")
        codes = self._model_codes(self.state.items.find(basket))
        if (codes < 0).any():
            log.warning("The model does not know %s.", quote_some(basket.pick(np.flatnonzero(codes < 0))))
        codes = codes[codes >= 0]
        order, scores, basis = similar_scores(self.state, codes)
        best, _ = top_of(order, n, allowed, without=codes)
        return Lists(best, scores[best], basis[best])

    def filter(self, **filters: Unpack[FilterOptions]) -> Filter:
        if any(value is not None for value in filters.values()):
            return build_filter(self.state, **filters)
        return self._unfiltered

    def newcomers(self, rated: Source | Ratings | Shoppers | None) -> Shoppers | None:
        """Fit users from their own rows, without changing the model. Those with no known item stay unknown."""
        if rated is None or isinstance(rated, Shoppers):
            return rated
        if not self.estimates_ratings and not isinstance(rated, Ratings):
            events = read_events(rated)
            return self.refitted(events.users.ids, Ratings.none(self.scale), events)
        ratings = read_true_ratings(rated, self.scale)
        return self.refitted(ratings.users.ids, ratings)

    def refitted(self, users: Ids, ratings: Ratings, events: Ratings | None = None) -> Shoppers:
        """`ratings` may hold reports. Only `auto` takes events."""
        rows, fitted = self._known_rows(ratings, denoise(ratings).expected, users), self.state.fitted
        if events and isinstance(fitted, Ranker):
            folded = fitted.fold_in(rows, self._known_rows(events, events.values, users))
            return Shoppers(users, folded, Seen(folded.seen_starts, folded.seen_items))
        return Shoppers(users, fitted.fold_in(rows), Seen(rows.starts, rows.columns))

    def _known_rows(self, ratings: Ratings, values: Array, users: Ids) -> Rows:
        """A row for each of `users`, with the `values` of the items that the model knows."""
        items = self._model_codes(ratings.items.codes_in(self.state.items))
        known = items >= 0
        if not known.all():
            unknown = ratings.items.take(~known).compacted().ids.names
            log.warning("Ignored ratings of items that the model does not know: %s.", quote_some(unknown))
        shape = (len(users), len(self.state.items))
        return Rows.from_sorted(ratings.users.codes_in(users)[known], items[known], values[known], shape)

    def estimate(self, users: IdColumn, items: IdColumn, newcomers: Shoppers | None = None) -> tuple[Doubles, Array]:
        """`predict` as arrays: the estimates and their Basis."""
        item_codes = self._model_codes(items.codes_in(self.state.items))
        values, basis = np.empty(len(users), np.float32), np.empty(len(users), np.uint8)
        for shoppers, rows, codes in self._groups(users, newcomers):
            values[rows], basis[rows] = shoppers.fitted.estimate_with_support(codes, item_codes[rows])
        values[basis == Basis.MEAN] = self.state.summary.mean
        return self.scale.from_standard(values), self._basis(basis, item_codes)

    def intervals(self, users: IdColumn, items: IdColumn, newcomers: Shoppers | None = None) -> Doubles:
        """A row of low ends and a row of high ends."""
        item_codes, ends = self._model_codes(items.codes_in(self.state.items)), np.empty((2, len(users)))
        for shoppers, rows, codes in self._groups(users, newcomers):
            ends[:, rows] = self._required(shoppers.fitted.interval(codes, item_codes[rows]), "gives no intervals")
        return self.scale.from_standard(ends)

    def _explained(self, frame: pl.DataFrame, newcomers: Shoppers | None) -> pl.DataFrame:
        users, items = IdColumn.of(frame["user"]), IdColumn.of(frame["item"])
        item_codes, reasons = items.codes_in(self.state.items), np.full(len(frame), UNKNOWN, np.int32)
        for shoppers, rows, codes in self._groups(users, newcomers):
            known = rows[codes >= 0]
            reasons[known] = self._required(
                shoppers.fitted.reasons(codes[codes >= 0], item_codes[known]), "cannot explain its lists"
            )
        frame = frame.with_columns(because=self.state.items.text(reasons).replace("", None))
        return (
            frame.with_columns(estimate=self.estimate(users, items, newcomers)[0]) if self.estimates_ratings else frame
        )

    def _required(self, answer: Array | None, lack: str) -> Array:
        if answer is None:
            raise HushrecError(f"The model {self.state.summary.model} {lack}. Train with --model auto.")
        return answer

    def lists(
        self, users: IdColumn, n: int, allowed: Filter, newcomers: Shoppers | None = None, *, include_seen: bool = False
    ) -> Lists:
        """`recommend` as arrays."""
        shape = (len(users), min(n, allowed.count))
        items, scores, basis = np.empty(shape, np.int32), np.empty(shape, np.float32), np.empty(shape, np.uint8)
        for shoppers, rows, codes in self._groups(users, newcomers):
            known, strangers = rows[codes >= 0], rows[codes < 0]
            if len(known):
                seen = None if include_seen else shoppers.seen
                items[known], scores[known], basis[known] = self._personal_lists(
                    shoppers.fitted, codes[codes >= 0], seen, n, allowed
                )
            if len(strangers):
                items[strangers], scores[strangers] = top_of(self.state.general_scores, n, allowed)
                basis[strangers] = Basis.POPULAR
        rescaled = self.state.fitted.scores_are_ratings
        return Lists(items, self.scale.from_standard(scores) if rescaled else scores.astype(np.float64), basis)

    def _personal_lists(
        self, fitted: Fitted, users: Codes, seen: Seen | None, n: int, allowed: Filter
    ) -> tuple[Codes, Floats, Array]:
        items, scores = top_items(
            lambda rows: fitted.scores(rows, len(self.items)), users, seen, n, allowed, fitted.scores_at_once
        )
        if not fitted.falls_back:
            return items, scores, self.state.item_basis[items]
        support = fitted.estimate_with_support(np.repeat(users, items.shape[1]), items.ravel())[1]
        return items, scores, self._basis(support.reshape(items.shape), items)

    def _basis(self, support: Array, items: Codes) -> Array:
        """An answer that uses an item says so if that item is known only at second hand."""
        source = self.state.item_basis[items]
        return np.where((support & USES_ITEM > 0) & (source != Basis.PERSONAL), source, support)

    def _groups(self, users: IdColumn, newcomers: Shoppers | None) -> Iterator[tuple[Shoppers, Array, Codes]]:
        """Split rows by who scores them, with each row's code there. A user without ratings is UNKNOWN."""
        rows = np.arange(len(users))
        if newcomers:
            codes = users.codes_in(newcomers.ids)
            new = codes >= 0
            rated_any = np.diff(newcomers.seen.starts)[codes[new]] > 0
            yield newcomers, rows[new], np.where(rated_any, codes[new], np.int32(UNKNOWN))
            rows = rows[~new]
        if len(rows):
            yield self._trained, rows, users.codes_in(self.state.users)[rows]

    def _model_codes(self, items: Codes) -> Codes:
        """An item that is only in the catalogue is unknown to a model that learned nothing about it."""
        return np.where((items >= 0) & (self.state.item_basis[items] != Basis.MEAN), items, np.int32(UNKNOWN))

    @cached_property
    def _unfiltered(self) -> Filter:
        return build_filter(self.state)

    def _frame(self, lists: Lists, users: IdColumn | None = None) -> pl.DataFrame:
        rows, places = filled = np.nonzero(lists.items >= 0)
        columns = {
            "rank": places + 1,
            "item": self.state.items.text(lists.items[filled]),
            "score": lists.scores[filled],
            "basis": basis_words(lists.basis[filled]),
        }
        return pl.DataFrame(columns if users is None else {"user": users.take(rows).text(), **columns})


def _lists_of_share(users: dict[str, Any], items: dict[str, Any], options: dict[str, Any]) -> pl.DataFrame:
    return Recommender(state_from(items | users)).recommend(**options)


def load(path: PathLike) -> Recommender:
    """Open a model that `Recommender.save` or `hushrec train` wrote."""
    return Recommender(load_state(path))
