"""One training, in a process of its own: python -m hushrec.web.service.trainer NUMBER ATTEMPT."""

import os
import sys
import threading
from typing import Any

import numpy as np
from sqlalchemy.exc import OperationalError

from hushrec.errors import HushrecError
from hushrec.evaluation.trials import TrialData, all_pairs
from hushrec.market.device import export_for_devices
from hushrec.market.model_file import pack_state, unpack_state
from hushrec.market.recommender import Recommender
from hushrec.market.training import train
from hushrec.progress import quiet
from hushrec.web.service.checking import check
from hushrec.web.service.store import catalog, feedback, publications, schema, trainings
from hushrec.web.service.store.database import Database
from hushrec.web.service.store.trainings import Status


def run_training(database: Database, number: int, attempt: int) -> None:
    try:
        with quiet():
            outcome = _train(database, trainings.find(database, number))
    except HushrecError as error:
        outcome = Status.FAILED, {"objections": [str(error)]}, {}
    except (ArithmeticError, ValueError, MemoryError) as error:
        outcome = Status.FAILED, {"objections": [f"Training ended with {type(error).__name__}."]}, {}
    trainings.finish(database, number, attempt, *outcome)


def _train(database: Database, job: Any) -> tuple[Status, dict[str, Any], dict[str, bytes]]:
    state, scale = database.state(), database.scale()
    ratings, events = (feedback.load(database, table, scale) for table in (schema.ratings, schema.events))
    if not len(ratings) + len(events):
        return Status.FAILED, {"objections": ["There are no ratings or events to train on."], "no_data": True}, {}
    details = {row.item: row.details for row in catalog.changed_since(database, -1) if row.details is not None}
    items, published = catalog.as_catalog(details) if details else None, list(publications.load(database))
    everything = all_pairs(ratings or None, events or None)

    serving = trainings.find(database, state.model or 0)
    current = serving and _reopened(database, serving.id)
    is_new = np.ones(len(everything), bool)
    for rows in (ratings, events):
        if current and rows.stamps is not None:
            is_new[rows.places_in(everything)[rows.stamps.to_numpy() <= serving.revision]] = False
    report = check(TrialData(everything, ratings, events or None, items, published, 0, 1, job.id), current, is_new)
    # A model that holds an erased shopper must go, however good it is.
    if report["objections"] and current and not job.forced and serving.revision >= state.erasure_revision:
        return Status.REJECTED, report, {}

    model = train(ratings, events=events or None, publications=published, items=items)
    report |= model.state.summary.model_dump(include={"ratings", "events", "reports", "sellers"})
    return Status.KEPT, report, {"model": pack_state(model.state), "device": export_for_devices(model.state, ratings)}


def _reopened(database: Database, number: int) -> Recommender | None:
    try:
        return Recommender(unpack_state(trainings.read_file(database, number, "model"), "The current model"))
    except HushrecError:
        return None


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(10)
    try:
        run_training(Database(os.environ["HUSHREC_DATABASE"]), *map(int, sys.argv[1:]))
    except OperationalError:
        sys.exit(trainings.TRY_AGAIN)
