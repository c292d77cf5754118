"""A route parses, checks who is calling, and calls the store or the model."""

from typing import Annotated

from fastapi import Depends, Request

from hushrec.web.service.access import Caller, allowing
from hushrec.web.service.bodies import Row
from hushrec.web.service.live import Live
from hushrec.web.service.store.keys import Role


async def _live(request: Request) -> Live:
    live: Live = request.app.state.live
    return live


Service = Annotated[Live, Depends(_live)]
Operator = Annotated[Caller, allowing()]
Monitor = Annotated[Caller, allowing(Role.MONITOR)]
Seller = Annotated[Caller, allowing(Role.SELLER)]
Shop = Annotated[Caller, allowing(Role.SHOP)]
Shopper = Annotated[Caller, allowing(Role.SHOP, Role.SHOPPER)]
Anyone = Annotated[Caller, allowing(*Role)]


def listed(body: Row | list[Row]) -> list[Row]:
    return body if isinstance(body, list) else [body]
