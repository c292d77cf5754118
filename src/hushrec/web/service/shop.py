"""The demo shop's back end. A real shop signs its shoppers in, and then asks /v1/tokens for their token."""

import secrets
from typing import Annotated

from fastapi import APIRouter, Cookie, Request, Response

from hushrec.web.service.access import Caller
from hushrec.web.service.bodies import Json
from hushrec.web.service.routes import Service
from hushrec.web.service.store import catalog
from hushrec.web.service.store.database import Refusal
from hushrec.web.service.store.keys import Role

router = APIRouter(include_in_schema=False)

_MOST_ITEMS = 10_000


@router.post("/shop/session")
def session(request: Request, response: Response, live: Service, visitor: Annotated[str, Cookie()] = "") -> Json:
    live.refresh()
    if (key := next((key for key in live.keys.values() if key.role == Role.SHOP), None)) is None:
        raise Refusal(409, "The demo shop's key was revoked. Run the demo again.")
    visitor = visitor or secrets.token_hex(16)
    response.set_cookie("visitor", visitor, max_age=30 * 86400, httponly=True, samesite="strict")
    user = f"visitor-{live.database.digest(visitor)[:8]}"
    return {
        "user": user,
        "token": request.app.state.access.token_for(user, Caller(key.role, key.id, key.name), 900),
        "items": {row.item: row.details for row in catalog.page(live.database, "", _MOST_ITEMS)},
    }
