"""A worker's copy of what answers need. The database's revisions say when any worker has changed it."""

import threading
import time
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sql

from hushrec.data.ids import IdColumn, Ids
from hushrec.data.ratings import Ratings
from hushrec.market.model_file import unpack_state
from hushrec.market.recommender import Recommender, Shoppers
from hushrec.web.service.store import catalog, feedback, keys, schema, trainings
from hushrec.web.service.store.database import Database, Refusal
from hushrec.web.service.view import Loaded, View

_STATE = "SELECT data_revision, keys_revision, items_revision, model FROM state"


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
        self._connection: sql.Connection | None = None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self.database.engine.dispose()

    def refresh(self) -> None:
        """Catch up with every write that has been acknowledged. It is one small query when nothing has changed."""
        with self._lock:
            self._data_revision, keys_revision, items_revision, self._wanted_model = self._read_state()
            if keys_revision != self._keys_revision:
                in_force = [key for key in keys.list_keys(self.database) if key.revoked is None]
                self.keys = {name: key for key in in_force for name in (key.digest, key.id)}
            if items_revision != self._items_revision:
                self._apply(catalog.changed_since(self.database, self._items_revision))
            self._keys_revision, self._items_revision = keys_revision, items_revision
            self.refreshed_at = time.monotonic()

    def _read_state(self) -> Any:
        if self._connection is None:
            self._connection = self.database.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        try:
            return self._connection.exec_driver_sql(_STATE).one()
        except sql.exc.DBAPIError:
            self._connection.close()
            self._connection = None
            return self.database.read(sql.text(_STATE))[0]

    def _apply(self, rows: Sequence[Any]) -> None:
        if changed := {row.item: row.details for row in rows if row.details not in (None, self._details.get(row.item))}:
            self._details = self._details | changed
        gone = {row.item for row in rows if row.in_stock is False}
        self.out_of_stock = self.out_of_stock.difference(row.item for row in rows) | gone
        self._view = self._view and View(self._view.loaded, self._details, self.out_of_stock)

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

    def _load(self, number: int) -> Loaded:
        model = Recommender(unpack_state(trainings.read_file(self.database, number, "model"), f"Model {number}"))
        loaded = Loaded(
            number,
            trainings.find(self.database, number).revision,
            model,
            trainings.read_file(self.database, number, "device"),
        )
        view, user = View(loaded, {}, frozenset()), model.users[0]
        view.plain_lists([user, ""], 10)
        item = IdColumn.of(model.state.items.pick(model.state.seen_items[:1]))
        rated = Ratings(IdColumn.of(user), item, self.scale.levels[-1:], self.scale)
        model.recommend(rated=model.refitted(rated.users.ids, rated), explain=True)
        return loaded

    def view(self) -> View:
        self.refresh()
        if self._view is None and self._wanted_model is not None:
            self.follow_model()
        if self._view is None:
            raise Refusal(409, "There is no model yet. Send ratings or events, and wait for a training: /v1/trainings.")
        return self._view

    def plain_view(self) -> View | None:
        """Never waits for a model to load."""
        self.refresh()
        return self._view

    def changed(self, view: View, users: Sequence[str]) -> set[str]:
        """Those whose rows are not the ones that the model was trained on."""
        if self._data_revision <= view.loaded.revision:
            return set()
        by_digest, changes = {self.database.digest(user): user for user in users}, schema.changes.c
        query = sql.select(changes.digest).where(changes.digest.in_(by_digest), changes.revision > view.loaded.revision)
        return {by_digest[row.digest] for row in self.database.read(query)}

    def refitted(self, view: View, user: str) -> Shoppers | None:
        if not self.changed(view, [user]):
            return None
        rows = (feedback.load(self.database, table, self.scale, user) for table in (schema.ratings, schema.events))
        return view.model.refitted(Ids([user]), *rows)
