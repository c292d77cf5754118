"""Lists, estimates and similar items.

They run on the event loop. Each takes about a millisecond, and on threads they would mostly wait for the GIL.
"""

from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, Header, Query, Response
from starlette.concurrency import run_in_threadpool

from hushrec.data.ids import Ids
from hushrec.data.ratings import read_true_ratings
from hushrec.market.filters import FilterOptions
from hushrec.web.service.access import Caller
from hushrec.web.service.bodies import EstimateQuery, Estimates, Filters, List, ListQuery, ListRequest, SimilarQuery
from hushrec.web.service.live import Live
from hushrec.web.service.routes import Service, Shopper
from hushrec.web.service.routes.feedback import check_on_scale
from hushrec.web.service.store.database import Refusal
from hushrec.web.service.store.keys import Role
from hushrec.web.service.view import DECIMALS, View

router = APIRouter(prefix="/v1", tags=["Answers"])

_NO_ITEM = "\0"


async def _view(live: Live) -> View:
    if (view := live.view()) is None and not live.is_ready:
        await run_in_threadpool(live.follow_model)
        view = live.view()
    if view is None:
        raise Refusal(409, "There is no model yet. Send ratings or events, and wait for a training: /v1/trainings.")
    return view


def _filters(view: View, asked: Filters, caller: Caller) -> FilterOptions:
    return {
        "only": asked.only,
        "exclude": asked.exclude,
        "within": view.narrowed(tuple(asked.where), tuple(asked.max_per), caller.role == Role.SHOPPER),
    }


def _rows(frame: pl.DataFrame) -> list[Any]:
    return [
        {name: round(cell, DECIMALS) if type(cell) is float else cell for name, cell in row.items() if name != "user"}
        for row in frame.iter_rows(named=True)
    ]


def _answer(view: View, items: list[Any], named: list[str]) -> List:
    answer: List = {"model": view.loaded.number, "items": items}
    codes, known = view.model.state.items.find(named), view.model.filter().allowed
    if unknown := [item for item, code in zip(named, codes, strict=True) if code < 0 or not known[code]]:
        answer["unknown_items"] = list(dict.fromkeys(unknown))
    return answer


@router.get("/recommendations")
async def recommend(asked: Annotated[ListQuery, Query()], caller: Shopper, live: Service) -> List:
    """A shopper's list, from all that they have sent until now. Items out of stock are never listed."""
    return await recommend_by_body(ListRequest.model_construct(**vars(asked)), caller, live)


@router.post("/recommendations")
async def recommend_by_body(asked: ListRequest, caller: Shopper, live: Service) -> List:
    """The same, for long filters, or for ratings that must not be stored."""
    caller.check_is([asked.user])
    view, named = await _view(live), asked.only or []
    if asked.rated is None:
        shopper = live.refitted(view, asked.user)
    else:
        check_on_scale(asked.rated, live.scale)
        rows = pl.DataFrame(asked.rated, {"item": pl.String, "rating": pl.Float64}).with_columns(
            user=pl.lit(asked.user)
        )
        shopper = view.model.refitted(Ids([asked.user]), read_true_ratings(rows, live.scale))
        named = named + rows["item"].to_list()
    filters, users = _filters(view, asked, caller), [asked.user]
    if asked.explain:
        frame = view.model.recommend(
            users, asked.n, rated=shopper, include_seen=asked.include_seen, explain=True, **filters
        )
        items = _rows(frame)
    else:
        (items,) = view.lists(users, asked.n, view.model.filter(**filters), shopper, asked.include_seen)
    return {"user": asked.user, **_answer(view, items, named)}


@router.get("/estimates")
async def estimate(asked: Annotated[EstimateQuery, Query()], caller: Shopper, live: Service) -> Estimates:
    """How a shopper would rate each item."""
    caller.check_is([asked.user])
    view = await _view(live)
    frame = view.model.predict(
        [asked.user], asked.item, rated=live.refitted(view, asked.user), intervals=asked.intervals
    )
    return {"user": asked.user, "model": view.loaded.number, "items": _rows(frame)}


@router.get("/similar")
async def similar(asked: Annotated[SimilarQuery, Query()], caller: Shopper, live: Service) -> List:
    """The items most like one item, or like a basket of them."""
    view = await _view(live)
    codes = view.model.state.items.find(asked.item)
    hidden = (codes >= 0) & view.loaded.rare[codes] & (caller.role == Role.SHOPPER)
    basket = [_NO_ITEM if is_hidden else item for item, is_hidden in zip(asked.item, hidden, strict=True)]
    (items,) = view.rows(view.model.similar_list(basket, asked.n, view.model.filter(**_filters(view, asked, caller))))
    return _answer(view, items, asked.item + (asked.only or []))


@router.get("/device-model", response_class=Response, responses={200: {"content": {"application/octet-stream": {}}}})
async def device_model(caller: Shopper, live: Service, if_none_match: Annotated[str, Header()] = "") -> Response:
    """The item-only model that the browser script ranks with. It is the same for every shopper."""
    loaded = (await _view(live)).loaded
    headers = {"ETag": loaded.etag, "Cache-Control": "private, no-cache"}
    if headers["ETag"] in if_none_match:
        return Response(status_code=304, headers=headers)
    return Response(loaded.for_devices, media_type="application/octet-stream", headers=headers)
