"""What shoppers send, and their rights over it."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Body, Query

from hushrec.data.events import TYPE_OF_STRENGTH, strength_of
from hushrec.data.scale import Scale
from hushrec.errors import HushrecError, quote
from hushrec.privacy.mechanisms import Mechanism, choose_mechanism, mechanism_named
from hushrec.web.service.access import Caller
from hushrec.web.service.bodies import Accepted, Event, Id, Json, OneOrMany, Rated, Rating, Report
from hushrec.web.service.live import Live
from hushrec.web.service.routes import Service, Shopper, listed
from hushrec.web.service.store import feedback, schema
from hushrec.web.service.store.database import Refusal
from hushrec.web.service.store.keys import Role

router = APIRouter(prefix="/v1", tags=["Shoppers' data"])

SHOPPERS_EPSILONS = (0.5, 1, 1.5, 2, 3, 4, 5)
"""A short list, so that no shopper can use up the limit on mechanisms."""
_MOST_MECHANISMS_AT_ONCE = 20


def check_on_scale(rows: Sequence[Rating | Rated], scale: Scale) -> None:
    for number, row in enumerate(rows):
        if not scale.low <= row["rating"] <= scale.high:
            raise HushrecError(f"Row {number}: the rating is off the scale {scale}. Nothing was stored.")


def _check_sender(caller: Caller, rows: Sequence[Rating | Event | Report], live: Live) -> None:
    caller.check_is(row["user"] for row in rows)
    # An id that a shopper made up would be listed to others.
    if caller.role == Role.SHOPPER and (unknown := live.unknown_among({row["item"] for row in rows})):
        raise HushrecError(f"The catalogue has no item {quote(unknown[0])}. Nothing was stored.")


def _stored(row: Rating | Event | Report, **values: object) -> dict[str, Any]:
    return {"shopper": row["user"], "item": row["item"], **values}


@router.post("/ratings")
def send_ratings(body: Annotated[OneOrMany[Rating], Body()], caller: Shopper, live: Service) -> Accepted:
    """One rating or a list. Per user and item the latest counts: by `time`, or else by arrival."""
    rows, now = listed(body), time.time()
    _check_sender(caller, rows, live)
    check_on_scale(rows, live.scale)
    # A time in the future would block every later rating.
    times = (
        min(now, at.replace(tzinfo=at.tzinfo or UTC).timestamp()) if (at := row.get("time")) else now for row in rows
    )
    if stored := [_stored(row, value=row["rating"], time=max(at, 0)) for row, at in zip(rows, times, strict=True)]:
        feedback.add_ratings(live.database, stored)
    return {"accepted": len(rows)}


@router.post("/events")
def send_events(body: Annotated[OneOrMany[Event], Body()], caller: Shopper, live: Service) -> Accepted:
    """Purchases and clicks. Per user and item the strongest counts. Impressions and returns are not kept."""
    rows = listed(body)
    _check_sender(caller, rows, live)
    strengths = {kind: strength_of(kind) for kind in {row.get("type") for row in rows}}
    if stored := [_stored(row, value=strength) for row in rows if (strength := strengths[row.get("type")])]:
        feedback.add_events(live.database, stored)
    return {"accepted": len(stored)}


@router.post("/reports")
def send_reports(body: Annotated[OneOrMany[Report], Body()], caller: Shopper, live: Service) -> Accepted:
    """Locally private reports. Per user and item the first counts."""
    rows = listed(body)
    _check_sender(caller, rows, live)
    if len(names := {row["mechanism"] for row in rows}) > _MOST_MECHANISMS_AT_ONCE:
        raise HushrecError(f"One request may name at most {_MOST_MECHANISMS_AT_ONCE} mechanisms.")
    stored = []
    for name in names:
        mechanism, made = mechanism_named(name), [row for row in rows if row["mechanism"] == name]
        if mechanism.scale.bounds != live.scale.bounds:
            raise HushrecError(f"The mechanism {mechanism.name} is not on the service's scale, {live.scale}.")
        if caller.role == Role.SHOPPER and mechanism != mechanism_for_shoppers(mechanism.epsilon, live.scale):
            raise Refusal(403, "A shopper's reports must use a table from /v1/mechanism.")
        if (mechanism.columns_of(np.array([row["report"] for row in made])) < 0).any():
            raise HushrecError(f"A value is not a report of {mechanism.name}. Nothing was stored.")
        mechanism.table  # noqa: B018 - a table that cannot be built would stop every training
        stored += [_stored(row, value=row["report"], mechanism=mechanism.name) for row in made]
    if stored:
        feedback.add_reports(live.database, stored)
    return {"accepted": len(rows)}


def mechanism_for_shoppers(epsilon: float, scale: Scale) -> Mechanism:
    if epsilon not in SHOPPERS_EPSILONS:
        raise HushrecError(f"A shopper's epsilon is one of {', '.join(map(str, SHOPPERS_EPSILONS))}.")
    return choose_mechanism("auto", epsilon, scale)


@router.get("/mechanism")
def mechanism_table(caller: Shopper, live: Service, epsilon: float = 2) -> Json:
    """The table that a device draws reports from. Weights are text, as they pass 2^53, and a row's total is 2^bits."""
    mechanism = mechanism_for_shoppers(epsilon, live.scale)
    return {
        "name": mechanism.name,
        "low": live.scale.low,
        "high": live.scale.high,
        "step": live.scale.step,
        "reports": mechanism.reports.tolist(),
        "bits": mechanism.table.bits,
        "weights": [list(map(str, row)) for row in mechanism.table.weights],
    }


@router.get("/shoppers")
def export_shopper(user: Annotated[Id, Query()], caller: Shopper, live: Service) -> Json:
    """All that is stored about one shopper."""
    caller.check_is([user])
    ratings, events = (feedback.rows_of(live.database, table, user) for table in (schema.ratings, schema.events))
    return {
        "user": user,
        "ratings": [
            {"item": row.item, "rating": row.value, "time": datetime.fromtimestamp(row.time, UTC)}
            for row in ratings
            if not row.mechanism
        ],
        "reports": [
            {"item": row.item, "report": row.value, "mechanism": row.mechanism} for row in ratings if row.mechanism
        ],
        "events": [{"item": row.item, "type": TYPE_OF_STRENGTH[row.value]} for row in events],
    }


@router.delete("/shoppers", status_code=204)
def erase_shopper(user: Annotated[Id, Query()], caller: Shopper, live: Service) -> None:
    """Gone at once from the store and from answers, and from every kept model at the next training."""
    caller.check_is([user])
    feedback.erase(live.database, user)
