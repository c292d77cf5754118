"""Trainings as a queue with one runner at a time, and the models that they leave."""

import time
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

import sqlalchemy as sql

from hushrec.files import MEGABYTE
from hushrec.web.service.store import schema
from hushrec.web.service.store.database import Database, Refusal, Write
from hushrec.web.service.store.schema import model_pieces, trainings

KEPT_MODELS = 3
LEASE_SECONDS = 10
"""A running training that has shown no sign of life for this long is taken over."""
TRY_AGAIN = 75
"""How a training's process exits if it lost the database."""
_PIECE = 16 * MEGABYTE


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    KEPT = "kept"
    DROPPED = "dropped"
    """It was accepted, and its model has since been deleted."""
    REJECTED = "rejected"
    FAILED = "failed"


def _having(*statuses: Status) -> sql.Select[Any]:
    return trainings.select().where(trainings.c.status.in_(statuses)).order_by(trainings.c.id)


def _change(write: Write, number: int, **values: object) -> None:
    write.connection.execute(trainings.update().where(trainings.c.id == number).values(**values))


def history(database: Database, limit: int = 100) -> Sequence[Any]:
    """The newest first."""
    return database.read(trainings.select().order_by(trainings.c.id.desc()).limit(limit))


def find(database: Database, number: int) -> Any:
    return next(iter(database.read(trainings.select().where(trainings.c.id == number))), None)


def request(database: Database, *, forced: bool = False, after: int | None = None) -> int | None:
    """Queue a training, or join one that is waiting. With `after`, only if that is still the newest."""
    with database.write() as write:
        newest = write.connection.execute(sql.select(sql.func.max(trainings.c.id))).scalar() or 0
        if after not in (None, newest):
            return None
        if waiting := write.connection.execute(_having(Status.QUEUED)).first():
            _change(write, waiting.id, forced=forced or waiting.forced)
            return int(waiting.id)
        row = {
            "status": Status.QUEUED,
            "forced": forced,
            "attempt": 0,
            "time": time.time(),
            "revision": 0,
            "report": {},
        }
        write.connection.execute(trainings.insert().values(id=newest + 1, **row))
        return newest + 1


def _is_free(rows: Sequence[Any]) -> bool:
    return bool(rows) and (rows[0].status == Status.QUEUED or abs(time.time() - rows[0].time) > LEASE_SECONDS)


def claim(database: Database) -> tuple[int, int] | None:
    """The number of a training to run, and of this attempt at it."""
    unfinished = _having(Status.QUEUED, Status.RUNNING)
    if not _is_free(database.read(unfinished)):
        return None
    with database.write() as write:
        if not _is_free(rows := write.connection.execute(unfinished).all()):
            return None
        attempt = rows[0].attempt + 1
        _change(write, rows[0].id, status=Status.RUNNING, attempt=attempt, time=time.time(), revision=write.revision)
        return rows[0].id, attempt


def _update_own(write: Write, number: int, attempt: int, **values: object) -> bool:
    own = (trainings.c.id == number) & (trainings.c.attempt == attempt) & (trainings.c.status == Status.RUNNING)
    return bool(write.connection.execute(trainings.update().where(own).values(time=time.time(), **values)).rowcount)


def update(database: Database, number: int, attempt: int, status: Status = Status.RUNNING) -> None:
    with database.write() as write:
        _update_own(write, number, attempt, status=status)


def finish(
    database: Database,
    number: int,
    attempt: int,
    status: Status,
    report: Mapping[str, object],
    files: Mapping[str, bytes],
) -> None:
    """Store the result and switch to its model in one step. Models that hold an erased shopper go."""
    with database.write() as write:
        if not _update_own(write, number, attempt, status=status, report=report):
            return
        for name, content in files.items():
            for piece, start in enumerate(range(0, len(content), _PIECE)):
                row = {"training": number, "file": name, "number": piece, "content": content[start : start + _PIECE]}
                write.connection.execute(model_pieces.insert(), row)
        if status == Status.KEPT:
            write.set_state(model=number)
        if status == Status.KEPT or report.get("no_data"):
            _drop_old(write, number)
    database.scrub()


def _drop_old(write: Write, number: int) -> None:
    execute = write.connection.execute
    erased = execute(sql.select(schema.state.c.erasure_revision)).scalar_one()
    models = execute(_having(Status.KEPT)).all()
    kept = [model for model in models if model.revision >= erased or model.id == number][-KEPT_MODELS:]
    for model in models:
        if model not in kept:
            _change(write, model.id, status=Status.DROPPED)
            execute(model_pieces.delete().where(model_pieces.c.training == model.id))
    if not kept:
        write.set_state(model=None)
    if models:
        # By the oldest model before this round, as a worker may still be answering from it.
        execute(schema.changes.delete().where(schema.changes.c.revision <= models[0].revision))


def switch(database: Database, number: int | None) -> int:
    """Serve a kept model: by default the one before the current."""
    with database.write() as write:
        current = write.connection.execute(sql.select(schema.state.c.model)).scalar() or 0
        kept = [model.id for model in write.connection.execute(_having(Status.KEPT))]
        chosen = max((model for model in kept if model < current), default=None) if number is None else number
        if chosen is None or chosen not in kept:
            raise Refusal(409, f"There is no such model to go back to. The kept ones are {kept}.")
        write.set_state(model=chosen)
        return int(chosen)


def read_file(database: Database, number: int, name: str) -> bytes:
    pieces = model_pieces.select().where(model_pieces.c.training == number, model_pieces.c.file == name)
    return b"".join(piece.content for piece in database.read(pieces.order_by(model_pieces.c.number)))
