"""Opening the database, and the two kinds of access: reads, and writes that take turns."""

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError

from hushrec.data.scale import Scale
from hushrec.errors import HushrecError
from hushrec.files import explain_os_error
from hushrec.privacy.ledger import home
from hushrec.web.service.store import schema

_MIGRATION_LOCK = 0x68757368
_SQLITE_PRAGMAS = ("synchronous = FULL", "secure_delete = ON", "journal_size_limit = 0")


Insert = sqlite.Insert | postgresql.Insert
OnConflict = Callable[[Insert], Insert]


def keep_first(insert: Insert) -> Insert:
    return insert.on_conflict_do_nothing()


def replace_if(insert: Insert, condition: sql.ColumnElement[bool] | None = None) -> Insert:
    others = {column.name: insert.excluded[column.name] for column in insert.table.columns if not column.primary_key}
    return insert.on_conflict_do_update(index_elements=insert.table.primary_key, set_=others, where=condition)


@cache
def _inserting(dialect: str, table: sql.Table, on_conflict: OnConflict) -> Insert:
    """Building a statement takes longer than running it."""
    return on_conflict(sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table))


class Refusal(HushrecError):
    """A request that is well formed, and gets this HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Write:
    connection: sql.Connection
    revision: int

    def insert(self, table: sql.Table, rows: Sequence[dict[str, Any]], on_conflict: OnConflict) -> None:
        self.connection.execute(_inserting(self.connection.dialect.name, table, on_conflict), rows)

    def set_state(self, **values: object) -> None:
        self.connection.execute(schema.state.update().values(**values))


class Database:
    def __init__(self, url: str | None) -> None:
        address = _address(url)
        self.is_sqlite = address.get_backend_name() == "sqlite"
        self.engine = sql.create_engine(
            address,
            hide_parameters=True,
            pool_size=10,
            max_overflow=40,
            pool_pre_ping=not self.is_sqlite,
            connect_args={"timeout": 60} if self.is_sqlite else {"connect_timeout": 5},
        )
        # SQLite's own lock makes waiting threads sleep and poll.
        self._turn = threading.Lock() if self.is_sqlite else nullcontext()
        if self.is_sqlite:
            sql.event.listen(self.engine, "connect", _tune_sqlite)

    @classmethod
    @contextmanager
    def opened(cls, url: str | None) -> Iterator["Database"]:
        """For a command: create or upgrade the tables, and put any failure in words."""
        database = cls(url)
        try:
            database.migrate()
            yield database
        except DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            raise HushrecError(f"Cannot use the database {database}: {cause}. Check --database.") from None
        finally:
            database.engine.dispose()

    def __str__(self) -> str:
        return self.engine.url.set(query={}).render_as_string(hide_password=True)

    def migrate(self) -> None:
        from alembic import command, config, util

        settings = config.Config()
        settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            settings.attributes["connection"] = connection
            try:
                command.upgrade(settings, "head")
            except util.CommandError:
                raise HushrecError(f"{self} is from a later release, or another program's. Upgrade hushrec.") from None

    def read(self, query: sql.Executable, **values: object) -> Sequence[Any]:
        with self.engine.connect() as connection:
            return connection.execute(query, values).all()

    @contextmanager
    def write(self, rows: int = 0, *marks: str) -> Iterator[Write]:
        """One durable transaction. `marks` are the columns of `state` that record its revision."""
        with self._turn, self.engine.begin() as connection:
            yield Write(connection, connection.execute(_raising(marks), {"rows": rows}).scalar_one())

    def state(self) -> Any:
        return self.read(schema.state.select())[0]

    def scale(self) -> Scale:
        return Scale(*map(float, self.state().scale))

    def declare_scale(self, scale: Scale) -> None:
        with self.write() as write:
            state = write.connection.execute(schema.state.select()).one()
            if state.data_revision and Scale(*state.scale).bounds != scale.bounds:
                raise HushrecError(f"{self} holds data on the scale {Scale(*state.scale)}. Leave out --scale.")
            if Scale(*state.scale) != scale and write.connection.execute(schema.mechanisms.select()).first():
                raise HushrecError(f"{self} has reports, and devices may hold more, so --step cannot change.")
            write.set_state(scale=[*scale.bounds, scale.step])

    @cached_property
    def secret(self) -> bytes:
        return bytes.fromhex(self.state().secret)

    def digest(self, user: str) -> str:
        return hashlib.blake2b(user.encode(), key=self.secret, digest_size=12).hexdigest()

    def scrub(self) -> None:
        """Deleted rows would linger in SQLite's log."""
        if self.is_sqlite:
            self.read(sql.text("PRAGMA wal_checkpoint(TRUNCATE)"))


@cache
def _raising(marks: tuple[str, ...]) -> sql.Executable:
    revision = schema.state.c.revision + sql.bindparam("rows")
    return (
        schema.state.update().values(**dict.fromkeys(("revision", *marks), revision)).returning(schema.state.c.revision)
    )


def _tune_sqlite(connection: Any, record: object) -> None:
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _address(url: str | None) -> sql.URL:
    wrong = HushrecError("--database is postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE.")
    try:
        address = sql.make_url(url) if url else sql.URL.create("sqlite", database=str(home() / "service.db"))
    except (ArgumentError, ValueError):
        raise wrong from None
    if address.get_backend_name() in ("postgres", "postgresql"):
        return address.set(drivername="postgresql+psycopg")
    if address.get_backend_name() != "sqlite" or address.database in (None, "", ":memory:"):
        raise wrong
    file = Path(str(address.database)).expanduser().absolute()
    # Closing a file drops this process's SQLite locks on it, so an existing one is never opened here.
    if not file.exists():
        with explain_os_error("create", file):
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            file.touch(0o600)
    return address.set(drivername="sqlite", database=str(file), query={})
