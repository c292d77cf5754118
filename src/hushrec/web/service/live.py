"""A worker's copy of what answers need. The database's revisions say when any worker has changed it."""

import threading
import time
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from hushrec.data.ids import IdColumn, Ids
from hushrec.data.ratings import Ratings
from hushrec.market.model_file import unpack_state
from hushrec.market.recommender import Recommender, Shoppers
from hushrec.web.service.store import catalog, feedback, keys, schema, trainings
from hushrec.web.service.store.database import Database
from hushrec.web.service.store.pulse import Pulse
from hushrec.web.service.view import Loaded, View

_CACHED_SHOPPERS = 20_000


class Live:
    def __init__(self, database: Database) -> None:
        self.database, self.scale = database, database.scale()
        self.keys: dict[str, Any] = {}
        """Those in force, by digest and by id."""
        self.out_of_stock: frozenset[str] = frozenset()
        self.refreshed_at = 0.0
        self._details: dict[str, catalog.Details] = {}
        self._view: View | None = None
        self._data_revision = self._keys_revision = self._items_revision = -1
        self._wanted_model: int | None = None
        self._lock, self._loading = threading.Lock(), threading.Lock()
        self.pulse = Pulse(database)
        self._refit = lru_cache(_CACHED_SHOPPERS)(self._refit_uncached)

    def close(self) -> None:
        self.pulse.close()
        self.database.engine.dispose()

    def refresh(self) -> None:
        """Catch up with every write that has been acknowledged. It is one small query when nothing has changed."""
        with self._lock:
            self._data_revision, keys_revision, items_revision, model = self.pulse.read()
            self._wanted_model = model or None
            if keys_revision != self._keys_revision:
                in_force = [key for key in keys.list_keys(self.database) if key.revoked is None]
                self.keys = {name: key for key in in_force for name in (key.digest, key.id)}
            if items_revision != self._items_revision:
                self._apply(catalog.changed_since(self.database, self._items_revision))
            self._keys_revision, self._items_revision = keys_revision, items_revision
            self.refreshed_at = time.monotonic()

    def _apply(self, rows: Sequence[Any]) -> None:
        if changed := {row.item: row.details for row in rows if row.details not in (None, self._details.get(row.item))}:
            self._details = self._details | changed
        gone = {row.item for row in rows if row.in_stock is False}
        self.out_of_stock = self.out_of_stock.difference(row.item for row in rows) | gone
        self._view = self._view and View(self._view.loaded, self._details, self.out_of_stock)

    def unknown_among(self, items: set[str]) -> list[str]:
        """Those that neither the catalogue nor the model has. With no catalogue, any item may be real."""
        view = self.view()
        unlisted = sorted(item for item in items if item not in self._details) if self._details else []
        return [item for item in unlisted if view is None or view.model.state.items.find([item])[0] < 0]

    @property
    def is_ready(self) -> bool:
        return self._view is not None or self._wanted_model is None

    @property
    def model_number(self) -> int | None:
        return self._view.loaded.number if self._view else None

    def follow_model(self) -> None:
        """Load and warm the current model while the last one goes on answering."""
        with self._loading:
            self.refresh()
            if (number := self._wanted_model) != self.model_number:
                loaded = None if number is None else self._load(number)
                with self._lock:
                    self._view = View(loaded, self._details, self.out_of_stock) if loaded else None
                self._refit.cache_clear()

    def _load(self, number: int) -> Loaded:
        model = Recommender(unpack_state(trainings.read_file(self.database, number, "model"), f"Model {number}"))
        loaded = Loaded(
            number,
            trainings.find(self.database, number).revision,
            model,
            trainings.read_file(self.database, number, "device"),
        )
        view, user = View(loaded, {model.items[0]: {"kind": "any"}}, frozenset()), model.users[0]
        view.lists([user, ""], 10, view.narrowed((), ("kind=1",), True))
        item = IdColumn.of(model.state.items.pick(model.state.seen_items[:1]))
        rated = Ratings(IdColumn.of(user), item, self.scale.levels[-1:], self.scale)
        model.recommend(rated=model.refitted(rated.users.ids, rated), explain=True)
        model.similar(item.ids)
        return loaded

    def view(self) -> View | None:
        self.refresh()
        return self._view

    def changed(self, view: View, users: Sequence[str]) -> dict[str, int]:
        """Those whose rows are not the ones that the model was trained on."""
        since = view.loaded.revision
        return feedback.changed_since(self.database, since, users) if self._data_revision > since else {}

    def refitted(self, view: View, user: str, revision: int | None = None) -> Shoppers | None:
        """The shopper from their stored rows, if those have changed. `revision` saves asking when they last did."""
        revision = revision or self.changed(view, [user]).get(user)
        return self._refit(view.loaded, user, revision) if revision else None

    def _refit_uncached(self, loaded: Loaded, user: str, revision: int) -> Shoppers:
        rows = (feedback.load(self.database, table, self.scale, user) for table in (schema.ratings, schema.events))
        return loaded.model.refitted(Ids([user]), *rows)
