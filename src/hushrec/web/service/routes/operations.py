"""Tokens, trainings, and how the service is doing."""

from typing import Annotated

from fastapi import APIRouter, Body, Path, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from hushrec.web.service import metrics
from hushrec.web.service.bodies import Id, Json
from hushrec.web.service.overview import describe_training, overview, overview_html
from hushrec.web.service.routes import Anyone, Monitor, Operator, Service, Shop
from hushrec.web.service.store import trainings
from hushrec.web.service.store.database import Refusal

router = APIRouter(tags=["Operations"])

_LARGEST_NUMBER = 2**31 - 1


@router.get("/healthz")
async def health() -> Json:
    """The process answers."""
    return {"status": "ok"}


@router.get("/readyz")
def readiness(live: Service) -> Json:
    """The database answers, and the current model, if there is one, is loaded."""
    live.refresh()
    if not live.is_ready:
        raise Refusal(503, "The model is still loading.")
    return {"status": "ready"}


@router.get("/metrics", response_class=PlainTextResponse)
def prometheus_metrics(caller: Monitor, live: Service) -> Response:
    return Response(metrics.exposition(live.database), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/whoami")
async def whoami(caller: Anyone, live: Service) -> Json:
    """The caller's role, and the scale that ratings must be on."""
    return {"role": caller.role, "name": caller.name, "scale": live.scale.bounds}


@router.post("/v1/tokens")
async def make_token(
    request: Request, caller: Shop, user: Annotated[Id, Body()], seconds: Annotated[int, Body(ge=1, le=3600)] = 900
) -> Json:
    """A short-lived token for one shopper's browser."""
    return {"token": request.app.state.access.token_for(user, caller, seconds), "user": user, "seconds": seconds}


@router.get("/v1/status")
def status(caller: Monitor, live: Service) -> Json:
    """Counts of the data, the sellers' weights, and the last 100 trainings."""
    return overview(live.database)


@router.get("/v1/status.html", response_class=HTMLResponse)
def status_page(caller: Monitor, live: Service) -> str:
    """The same, as the operator's page shows it."""
    return overview_html(overview(live.database))


@router.post("/v1/trainings", status_code=202)
def request_training(caller: Operator, live: Service, force: bool = False) -> Json:
    """Queue a training. With `force`, its model is served even if it fails the check."""
    return read_training(trainings.request(live.database, forced=force) or 0, caller, live)


@router.get("/v1/trainings/{number}")
def read_training(number: Annotated[int, Path(ge=1, le=_LARGEST_NUMBER)], caller: Monitor, live: Service) -> Json:
    if (training := trainings.find(live.database, number)) is None:
        raise Refusal(404, "There is no such training.")
    if training.status == trainings.Status.KEPT:
        live.follow_model()
    return describe_training(training)


@router.post("/v1/rollback")
def roll_back(caller: Operator, live: Service, model: int | None = None) -> Json:
    """Serve a kept model: by default the one before the current. Name the `model` to make this safe to repeat."""
    number = trainings.switch(live.database, model)
    live.follow_model()
    return {"model": number}
