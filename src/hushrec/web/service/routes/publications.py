"""Sellers' publications."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from starlette.concurrency import run_in_threadpool

from hushrec.publication import parse_publication
from hushrec.web.service.bodies import Id, Json
from hushrec.web.service.routes import Seller, Service
from hushrec.web.service.store import publications
from hushrec.web.service.store.keys import Role

router = APIRouter(prefix="/v1", tags=["Publications"])

_FILE = {"requestBody": {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}}


@router.post("/publications", openapi_extra=_FILE)
async def upload_publication(request: Request, caller: Seller, live: Service) -> Json:
    """The file that `hushrec publish` wrote. It replaces the seller's last, and counts from the next training."""
    content = await request.body()
    publication = await run_in_threadpool(parse_publication, content, "The publication")
    caller.check_sells_as(publication.seller)
    return await run_in_threadpool(publications.put, live.database, publication, content)


@router.get("/publications")
def list_publications(caller: Seller, live: Service) -> list[Json]:
    """A seller sees only its own."""
    return publications.summaries(live.database, caller.name if caller.role == Role.SELLER else None)


@router.delete("/publications", status_code=204)
def withdraw_publication(seller: Annotated[Id, Query()], caller: Seller, live: Service) -> None:
    """It leaves the model at the next training."""
    caller.check_sells_as(seller)
    publications.withdraw(live.database, seller)
