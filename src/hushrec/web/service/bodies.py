"""What requests and responses hold."""

from datetime import datetime
from typing import Annotated, Any, NotRequired, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Discriminator, Field, Tag, with_config
from typing_extensions import TypedDict

from hushrec.data.ids import clean_id
from hushrec.web.service.store.catalog import MOST_DETAILS

LONGEST_ID = 256
MOST_ROWS = 100_000
LONGEST_LIST = 1000
Row = TypeVar("Row")


def _whole_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


def _cleaned(text: str) -> str:
    if not (cleaned := clean_id(text)) or len(cleaned) > LONGEST_ID:
        raise ValueError(f"An id is 1 to {LONGEST_ID} characters")
    return cleaned


def _detail_as_text(value: object) -> object:
    parts = value if isinstance(value, list) else [value]
    return (
        "|".join(map(clean_id, parts)) if all(isinstance(part, str | int | float | None) for part in parts) else value
    )


# PostgreSQL cannot store NUL.
Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Id = Annotated[
    Text, Field(min_length=1, max_length=LONGEST_ID), BeforeValidator(_whole_as_text), AfterValidator(_cleaned)
]
Length = Annotated[int, Field(ge=1, le=LONGEST_LIST)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
OneOrMany = Annotated[
    Annotated[Row, Tag("row")] | Annotated[list[Row], Field(max_length=MOST_ROWS, fail_fast=True), Tag("rows")],
    Discriminator(lambda body: "rows" if isinstance(body, list) else "row"),
]
_CLOSED = ConfigDict(extra="forbid")


@with_config(_CLOSED)
class Rating(TypedDict):
    user: Id
    item: Id
    rating: Number
    time: NotRequired[datetime | None]


@with_config(_CLOSED)
class Event(TypedDict):
    user: Id
    item: Id
    type: NotRequired[Annotated[str, Field(max_length=100)] | None]
    time: NotRequired[datetime | None]


@with_config(_CLOSED)
class Report(TypedDict):
    user: Id
    item: Id
    report: Number
    mechanism: Annotated[str, Field(max_length=1000)]


@with_config(_CLOSED)
class Item(TypedDict):
    item: Id
    in_stock: NotRequired[bool | None]
    details: NotRequired[
        Annotated[dict[Id, Annotated[Text, BeforeValidator(_detail_as_text)]], Field(max_length=MOST_DETAILS)]
    ]


@with_config(_CLOSED)
class Rated(TypedDict):
    item: Id
    rating: Number


class _Asked(BaseModel):
    model_config = _CLOSED


class Filters(_Asked):
    n: Length = 10
    only: list[Id] | None = Field(None, description="List nothing but these items")
    exclude: list[Id] | None = Field(None, description="Never list these")
    where: list[Id] = Field([], max_length=100, description="COLUMN=VALUE, from the items' details")
    max_per: list[Id] = Field([], max_length=10, description="COLUMN=N")


class ListQuery(Filters):
    user: Id
    include_seen: bool = False
    explain: bool = False


class ListRequest(ListQuery):
    rated: list[Rated] | None = Field(None, description="Score the user from these alone. They are not stored")


class SimilarQuery(Filters):
    item: list[Id] = Field(min_length=1, max_length=LONGEST_LIST)


class EstimateQuery(_Asked):
    user: Id
    item: list[Id] = Field(min_length=1, max_length=LONGEST_LIST)
    intervals: bool = False


class Listed(TypedDict):
    rank: int
    item: str
    score: float
    basis: str
    because: NotRequired[str | None]
    estimate: NotRequired[float]


class List(TypedDict):
    user: NotRequired[str]
    model: int
    items: list[Listed]
    unknown_items: NotRequired[list[str]]


class Estimated(TypedDict):
    item: str
    estimate: float
    basis: str
    low: NotRequired[float]
    high: NotRequired[float]


class Estimates(TypedDict):
    user: str
    model: int
    items: list[Estimated]


class Accepted(TypedDict):
    accepted: int


class Problem(TypedDict):
    detail: str


Json = dict[str, Any]
