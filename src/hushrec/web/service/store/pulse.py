"""The one query that runs before every answer. It is on the event loop, so it must be quick and must never hang."""

from multiprocessing.connection import wait
from typing import Any

import sqlalchemy as sql

from hushrec.web.service.store.database import Database, Refusal

_QUERY = "SELECT data_revision, keys_revision, items_revision, COALESCE(model, 0) FROM state"
_PATIENCE_SECONDS = 2
UNAVAILABLE = "The database did not answer. Try again: every request is safe to repeat."


class Pulse:
    """After a failure it refuses at once, until another thread has revived it. One thread may read at a time."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: sql.Connection | None = None
        self.revive()

    def revive(self) -> None:
        if self._connection is None:
            self._connection = self._database.engine.connect()

    def close(self) -> None:
        if (connection := self._connection) is not None:
            self._connection = None
            connection.invalidate()
            connection.close()

    def read(self) -> tuple[int, ...]:
        """The revisions of the data, the keys and the items, and the current model's number or 0."""
        if self._connection is not None:
            driver: Any = self._connection.connection.driver_connection
            try:
                return (
                    driver.execute(_QUERY).fetchall()[0] if self._database.is_sqlite else _with_deadline(driver.pgconn)
                )
            except (self._database.engine.dialect.loaded_dbapi.Error, OSError):
                self.close()
        raise Refusal(503, UNAVAILABLE)


def _with_deadline(connection: Any) -> tuple[int, ...]:
    """psycopg's own calls wait for a stalled server without end."""
    connection.send_query(_QUERY.encode())
    results = []
    while True:
        while connection.is_busy():
            if not wait([connection.socket], _PATIENCE_SECONDS):
                raise TimeoutError
            connection.consume_input()
        if (result := connection.get_result()) is None:
            break
        results.append(result)
    if [result.ntuples for result in results] != [1]:
        raise ConnectionError
    return tuple(int(results[0].get_value(0, column)) for column in range(results[0].nfields))
