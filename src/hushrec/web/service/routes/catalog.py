"""The catalogue and the stock."""

from typing import Annotated

from fastapi import APIRouter, Body, Query

from hushrec.web.service.bodies import Accepted, Id, Item, Json, OneOrMany
from hushrec.web.service.routes import Service, Shop, Shopper, listed
from hushrec.web.service.store import catalog

router = APIRouter(prefix="/v1", tags=["Catalogue"])


@router.post("/items")
def put_items(body: Annotated[OneOrMany[Item], Body()], caller: Shop, live: Service) -> Accepted:
    """Set items' `details`, whether they are `in_stock`, or both. Filters follow at once."""
    rows = [
        {"item": row["item"], "in_stock": row.get("in_stock"), "details": row.get("details")} for row in listed(body)
    ]
    if rows:
        catalog.put_items(live.database, rows)
    return {"accepted": len(rows)}


@router.get("/items")
def list_items(
    caller: Shop,
    live: Service,
    after: Annotated[Id | None, Query()] = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
) -> list[Json]:
    """A page of the catalogue. Pass its last item as `after` for the next."""
    rows = catalog.page(live.database, after or "", limit)
    return [{"item": row.item, "in_stock": row.in_stock is not False, "details": row.details or {}} for row in rows]


@router.get("/out-of-stock")
def out_of_stock(caller: Shopper, live: Service) -> list[str]:
    """What a device must leave out of its lists."""
    live.refresh()
    return sorted(live.out_of_stock)
