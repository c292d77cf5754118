"""Lists, estimates and similar items."""

from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, Header, Query, Response

from hushrec.data.ids import Ids
from hushrec.data.ratings import read_true_ratings
from hushrec.market.filters import FilterOptions
from hushrec.web.service.bodies import EstimateQuery, Estimates, Filters, List, ListQuery, ListRequest, SimilarQuery
from hushrec.web.service.routes import Service, Shopper
from hushrec.web.service.routes.feedback import check_on_scale
from hushrec.web.service.view import DECIMALS, View

router = APIRouter(prefix="/v1", tags=["Answers"])


def _filters(view: View, asked: Filters) -> FilterOptions:
    return {
        "only": asked.only,
        "exclude": asked.exclude,
        "within": view.narrowed(tuple(asked.where), tuple(asked.max_per)),
    }


def _rows(frame: pl.DataFrame) -> list[Any]:
    return [
        {name: round(cell, DECIMALS) if type(cell) is float else cell for name, cell in row.items() if name != "user"}
        for row in frame.iter_rows(named=True)
    ]


def _answer(view: View, frame: pl.DataFrame, named: list[str]) -> List:
    answer: List = {"model": view.loaded.number, "items": _rows(frame)}
    codes, known = view.model.state.items.find(named), view.model.filter().allowed
    if unknown := [item for item, code in zip(named, codes, strict=True) if code < 0 or not known[code]]:
        answer["unknown_items"] = list(dict.fromkeys(unknown))
    return answer


@router.get("/recommendations")
def recommend(asked: Annotated[ListQuery, Query()], caller: Shopper, live: Service) -> List:
    """A shopper's list, from all that they have sent until now. Items out of stock are never listed."""
    return recommend_by_body(ListRequest.model_construct(**vars(asked)), caller, live)


@router.post("/recommendations")
def recommend_by_body(asked: ListRequest, caller: Shopper, live: Service) -> List:
    """The same, for long filters, or for ratings that must not be stored."""
    caller.check_is([asked.user])
    view, named = live.view(), asked.only or []
    if asked.rated is None:
        shopper = live.refitted(view, asked.user)
    else:
        check_on_scale(asked.rated, live.scale)
        rows = pl.DataFrame(asked.rated, {"item": pl.String, "rating": pl.Float64}).with_columns(
            user=pl.lit(asked.user)
        )
        shopper = view.model.refitted(Ids([asked.user]), read_true_ratings(rows, live.scale))
        named = named + rows["item"].to_list()
    frame = view.model.recommend(
        [asked.user],
        asked.n,
        rated=shopper,
        include_seen=asked.include_seen,
        explain=asked.explain,
        **_filters(view, asked),
    )
    return {"user": asked.user, **_answer(view, frame, named)}


@router.get("/estimates")
def estimate(asked: Annotated[EstimateQuery, Query()], caller: Shopper, live: Service) -> Estimates:
    """How a shopper would rate each item."""
    caller.check_is([asked.user])
    view = live.view()
    frame = view.model.predict(
        [asked.user], asked.item, rated=live.refitted(view, asked.user), intervals=asked.intervals
    )
    return {"user": asked.user, "model": view.loaded.number, "items": _rows(frame)}


@router.get("/similar")
def similar(asked: Annotated[SimilarQuery, Query()], caller: Shopper, live: Service) -> List:
    """The items most like one item, or like a basket of them."""
    view = live.view()
    return _answer(
        view, view.model.similar(asked.item, asked.n, **_filters(view, asked)), asked.item + (asked.only or [])
    )


@router.get("/device-model", response_class=Response, responses={200: {"content": {"application/octet-stream": {}}}})
def device_model(caller: Shopper, live: Service, if_none_match: Annotated[str, Header()] = "") -> Response:
    """The item-only model that the browser script ranks with. It is the same for every shopper."""
    loaded = live.view().loaded
    headers = {"ETag": f'"{live.database.digest(f"model {loaded.number}")}"', "Cache-Control": "private, no-cache"}
    if headers["ETag"] in if_none_match:
        return Response(status_code=304, headers=headers)
    return Response(loaded.for_devices, media_type="application/octet-stream", headers=headers)
