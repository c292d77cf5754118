"""The application: routes, pages, errors and the background thread."""

import gc
import logging
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi_offline import FastAPIOffline
from sqlalchemy.exc import SQLAlchemyError
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from hushrec import __version__
from hushrec.errors import HushrecError, quote
from hushrec.web.headers import SAFE_HEADERS
from hushrec.web.service import shop
from hushrec.web.service.access import Access
from hushrec.web.service.batching import Batcher
from hushrec.web.service.bodies import Problem
from hushrec.web.service.gate import Gate, database_failure, refusal
from hushrec.web.service.live import Live
from hushrec.web.service.options import Options
from hushrec.web.service.routes import answers, catalog, feedback, operations, publications
from hushrec.web.service.store.database import Database
from hushrec.web.service.supervisor import Supervisor

_STATIC = Path(__file__).with_name("static")
_FILES = {"/": _STATIC / "operator.html", "/base.css": _STATIC.parents[1] / "static" / "base.css"} | {
    f"/{name}": _STATIC / name for name in ("hushrec.js", "operator.js", "pages.css")
}
_SHOP_FILES = {"/shop": _STATIC / "shop.html", "/shop.js": _STATIC / "shop.js"}
_PROBLEMS: dict[int | str, dict[str, Any]] = {"4XX": {"model": Problem, "description": "Refused; `detail` says why"}}


def create_app(options: Options) -> ASGIApp:
    """The database must have its tables."""
    live = Live(Database(options.database))

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        supervisor = Supervisor(live, options.retrain_hours)
        supervisor.start()
        yield
        supervisor.stop()
        live.close()

    api = FastAPIOffline(title="hushrec", version=__version__, redoc_url=None, lifespan=lifespan, responses=_PROBLEMS)
    api.state.live, api.state.access = live, Access(live, options.rate_limit)
    for routes in (answers, feedback, catalog, publications, operations, *([shop] if options.demo_shop else [])):
        api.include_router(routes.router)
    for path, file in (_FILES | _SHOP_FILES if options.demo_shop else _FILES).items():
        api.add_route(path, partial(_serve_file, file), include_in_schema=False)
    for kind in (HushrecError, RequestValidationError, SQLAlchemyError, ClientDisconnect):
        api.add_exception_handler(kind, _explain)
    app = Gate(api, api.state.access, Batcher(live))
    if not options.allow_origins:
        return app
    return CORSMiddleware(app, options.allow_origins, ["GET", "POST", "DELETE"], ["Authorization"])


async def _serve_file(file: Path, request: Request) -> Response:
    return FileResponse(file, headers=SAFE_HEADERS)


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, SQLAlchemyError):
        return database_failure(error)
    if isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        place = ".".join(str(part) for part in problem["loc"] if part not in ("row", "rows"))
        return refusal(422, f"{quote(place)}: {problem['msg'].removeprefix('Value error, ')}.")
    message = str(error).replace("Train with --items FILE", "Send details to /v1/items")
    return refusal(getattr(error, "status", 422), re.sub(r"--(where|max)(-per)?", _as_parameter, message))


def _as_parameter(option: re.Match[str]) -> str:
    return option[0].removeprefix("--").replace("-", "_")


def from_environment() -> ASGIApp:
    """What each of uvicorn's workers calls."""
    # The library's notes name items and users.
    logging.getLogger("hushrec").setLevel(logging.ERROR)
    log = logging.getLogger(__package__)
    log.setLevel(logging.INFO)
    if not log.hasHandlers():
        log.addHandler(logging.StreamHandler())
    app = create_app(Options.model_validate_json(os.environ[Options.VARIABLE]))
    # A scan of every imported object would pause requests for a tenth of a second.
    gc.freeze()
    gc.set_threshold(50_000)
    return app
