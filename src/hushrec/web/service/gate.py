"""What every request passes first: its key, the limits on rate and size, and the timer."""

import logging
import time

from sqlalchemy.exc import SQLAlchemyError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hushrec.files import MEGABYTE
from hushrec.web.service.access import OWN_ROLES, Access, Caller
from hushrec.web.service.batching import Batcher, plain_request
from hushrec.web.service.metrics import timer
from hushrec.web.service.store.database import Refusal
from hushrec.web.service.store.keys import Role
from hushrec.web.service.store.pulse import UNAVAILABLE

log = logging.getLogger(__name__)

MOST_BODY_BYTES = 16 * MEGABYTE
MOST_OUTSIDER_BYTES = MEGABYTE // 4
MOST_PUBLICATION_BYTES = 64 * MEGABYTE
_LISTS = "/v1/recommendations"
_NO_STORE = (b"cache-control", b"no-store")
_ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "60"}, 503: {"Retry-After": "5"}}


def refusal(status: int, message: str) -> JSONResponse:
    return JSONResponse({"detail": message}, status, _ADVICE.get(status))


def database_failure(error: Exception) -> JSONResponse:
    # Its message may quote the row.
    log.warning("The database failed with %s.", type(getattr(error, "orig", error)).__name__)
    return refusal(503, UNAVAILABLE)


class Gate:
    def __init__(self, app: ASGIApp, access: Access, batcher: Batcher) -> None:
        self._app, self._access, self._batcher = app, access, batcher

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith(("/v1/", "/metrics")):
            await self._app(scope, receive, send)
            return
        start, headers, app = time.perf_counter(), dict(scope["headers"]), self._app
        try:
            caller = self._access.admit(headers.get(b"authorization", b""), (scope.get("client") or "?")[0])
            if body := await self._plain_list(scope, caller):
                fields = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body)), _NO_STORE]
                await send({"type": "http.response.start", "status": 200, "headers": fields})
                await send({"type": "http.response.body", "body": body})
                timer(_LISTS, 200).observe(time.perf_counter() - start)
                return
            scope["caller"] = caller
            receive = _limited(receive, _most_bytes(scope, caller), int(headers.get(b"content-length", 0)))
        except Refusal as error:
            app = refusal(error.status, str(error))
        except SQLAlchemyError as error:
            app = database_failure(error)
        status = 500

        async def noting(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = list((dict([_NO_STORE]) | dict(message["headers"])).items())
            await send(message)

        try:
            await app(scope, receive, noting)
        finally:
            timer(getattr(scope.get("route"), "path", "other"), status).observe(time.perf_counter() - start)

    async def _plain_list(self, scope: Scope, caller: Caller) -> bytes | None:
        """The busiest request skips FastAPI's parsing, which costs more than the list does."""
        if scope["path"] != _LISTS or scope["method"] != "GET" or not (asked := plain_request(scope["query_string"])):
            return None
        allowed = caller.role in OWN_ROLES or (caller.role == Role.SHOPPER and caller.name == asked[0])
        return await self._batcher.answer(*asked, caller.role == Role.SHOPPER) if allowed else None


def _most_bytes(scope: Scope, caller: Caller) -> int:
    if scope["path"] == "/v1/publications" and caller.role in (Role.OPERATOR, Role.SELLER):
        return MOST_PUBLICATION_BYTES
    return MOST_BODY_BYTES if caller.role in OWN_ROLES else MOST_OUTSIDER_BYTES


def _limited(receive: Receive, limit: int, declared: int) -> Receive:
    problem, size = f"The body is over the limit of {limit // 1024:,} KB. Send it in parts.", 0
    if declared > limit:
        raise Refusal(413, problem)

    async def limited() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > limit:
            raise HTTPException(413, problem)
        return message

    return limited
