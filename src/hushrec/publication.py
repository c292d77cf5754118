"""The publication: all that leaves a seller, and the format that sellers and the marketplace agree on."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import NormalDist
from typing import Annotated, Any, Literal, NotRequired

import polars as pl
from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError, with_config
from pydantic_core import from_json
from typing_extensions import TypedDict

from hushrec.data.ids import clean_id
from hushrec.data.reading import as_utf8
from hushrec.data.scale import Scale
from hushrec.errors import HushrecError, quote
from hushrec.files import MEGABYTE, PathLike, check_writable, read_bytes, read_start, write_atomically
from hushrec.settings import Strict, check_format, first_problem

FORMAT = "hushrec-publication"
VERSION = 1
MOST_BYTES = 256 * MEGABYTE
MOST_RATINGS = 10**10
"""More ratings of one item than there are people."""
DECIMALS = 6
TYPICAL_WEIGHT = 0.2
"""What one rating or purchase usually adds to a private weight."""
_LEAST_UNIT = 0.01
_LONGEST_NAME = 100
_LONGEST_ID = 1000


def seller_name(name: str) -> str:
    name = clean_id(name)
    if not 0 < len(name) <= _LONGEST_NAME or not name.isprintable():
        raise HushrecError(f"A seller's name is 1 to {_LONGEST_NAME} printable characters, not {quote(name)}.")
    return name


class Ledgered(Strict):
    """A promise holds per ledger, so a file says which one it came from."""

    ledger: Annotated[str, Field(pattern=r"^[\w-]{1,64}$")] | None = None
    release: Annotated[int, Field(ge=0)] | None = None
    earlier_releases_covered: bool = True


class Exact(Ledgered):
    mode: Literal["exact"] = "exact"
    min_count: int = Field(ge=1)
    ranking: Annotated[str, Field(pattern=r"^[\w .=()-]{1,100}$")] = "average"


class Private(Ledgered):
    mode: Literal["private"] = "private"
    epsilon: float = Field(gt=0)
    delta: float = Field(gt=0, lt=1)
    noise: Literal["discrete-gaussian", "simulated"] = "discrete-gaussian"
    unit: Annotated[float, Field(gt=0, le=1e12)] | None = None
    """An item is rated about unit * sum / weight above its raters' usual rating. By default a quarter of the scale."""


class Public(Strict):
    mode: Literal["public"] = "public"


Privacy = Annotated[Exact | Private | Public, Field(discriminator="mode")]
_ItemId = Annotated[str, Field(max_length=_LONGEST_ID)]
_Count = Annotated[int, Field(ge=1, le=MOST_RATINGS)]
_Noisy = Annotated[float, Field(ge=-MOST_RATINGS, le=MOST_RATINGS)]
_Variance = Annotated[float, Field(ge=1e-12, le=1e18)]
_ROW = ConfigDict(extra="forbid", allow_inf_nan=False, strict=True)


@with_config(_ROW)
class _RankedItem(TypedDict):
    item: _ItemId
    rating: float
    count: NotRequired[_Count | None]


@with_config(_ROW)
class _NoisyItem(TypedDict):
    item: _ItemId
    weight: _Noisy
    sum: _Noisy
    variance: _Variance


@with_config(_ROW)
class _Picked(TypedDict):
    item: _ItemId
    count: _Count


@with_config(_ROW)
class _NoisyPicked(TypedDict):
    item: _ItemId
    weight: _Noisy
    variance: _Variance


@with_config(_ROW)
class _Pair(TypedDict):
    item: _ItemId
    other: _ItemId
    count: _Count


class _Document(Strict):
    format: str
    version: int
    seller: Annotated[str, AfterValidator(seller_name)]
    scale: tuple[float, float]
    privacy: Privacy
    items: list[Any]
    picks: list[Any] | None = None
    pairs: list[Any] | None = None


RANKED = pl.Schema({"item": pl.String(), "rating": pl.Float64(), "count": pl.Int64()})
NOISY = pl.Schema({"item": pl.String(), "weight": pl.Float64(), "sum": pl.Float64(), "variance": pl.Float64()})
PICKED = pl.Schema({"item": pl.String(), "count": pl.Int64()})
NOISY_PICKED = pl.Schema({"item": pl.String(), "weight": pl.Float64(), "variance": pl.Float64()})
PAIRS = pl.Schema({"item": pl.String(), "other": pl.String(), "count": pl.Int64()})


@dataclass(frozen=True, eq=False)
class Publication:
    seller: str
    scale: tuple[float, float]
    privacy: Exact | Private | Public
    items: pl.DataFrame
    """Sorted by item: `item,rating,count`, or `item,weight,sum,variance` if private."""
    pairs: pl.DataFrame | None = None
    """`item,other,count`: how many customers two items share. Exact publications only."""
    picks: pl.DataFrame | None = None
    """From orders, how many customers bought or rated each item: `item,count`, or `item,weight,variance` if private."""
    is_preview: bool = False

    @property
    def standard_unit(self) -> float:
        """What one unit of a private sum is worth on the range 1 to 5."""
        unit = self.privacy.unit if isinstance(self.privacy, Private) else None
        return 1.0 if unit is None else unit * 4 / Scale.of(self.scale).span

    def clear_of_noise(self) -> pl.DataFrame:
        """The items that were surely rated."""
        return _clear_of_noise(self.items)

    def customer_counts(self) -> pl.DataFrame:
        """`item,count`, sorted, for each item that was surely bought or rated. A private count is only a rough one."""
        parts = [_clear_of_noise(part) for part in (self.items, self.picks) if part is not None]
        count = pl.col("weight") / TYPICAL_WEIGHT if isinstance(self.privacy, Private) else pl.col("count").fill_null(1)
        counts = pl.concat(part.select("item", count=count.cast(pl.Float64)) for part in parts)
        return counts.group_by("item").max().sort("item")

    def to_json(self) -> str:
        """Readable by a person: the promise first, then an item on each line."""
        if isinstance(self.privacy, Private) and self.privacy.noise == "simulated":
            raise HushrecError("This publication has seeded, simulated noise, which protects nobody. Use publish.")
        privacy = self.privacy.model_dump(exclude_none=True)
        head = {
            "format": "hushrec-preview" if self.is_preview else FORMAT,
            "version": VERSION,
            "seller": self.seller,
            "scale": [int(end) if float(end).is_integer() else end for end in self.scale],
            "privacy": {"mode": privacy["mode"], **privacy},
        }
        lines = [f' "{key}": {json.dumps(value, ensure_ascii=False)}' for key, value in head.items()]
        lists = {"items": self.items, "picks": self.picks, "pairs": self.pairs}
        lines += [_json_list(key, rows) for key, rows in lists.items() if rows is not None]
        return "{\n" + ",\n".join(lines) + "\n}\n"

    def save(self, path: PathLike) -> None:
        if self.is_preview:
            raise HushrecError("A preview is in no ledger, so it must not be sent. Publish without it.")
        write_atomically(path, self.to_json().encode())


def _clear_of_noise(rows: pl.DataFrame) -> pl.DataFrame:
    """Noise alone lifts a weight this high in at most one file in ten."""
    if "variance" not in rows.columns:
        return rows
    deviations = max(3, -NormalDist().inv_cdf(0.1 / max(len(rows), 1)))
    return rows.filter(pl.col("weight") > deviations * pl.col("variance").sqrt())


def _json_list(key: str, rows: pl.DataFrame) -> str:
    lines = rows.write_ndjson().replace(',"count":null', "").rstrip("\n").replace("\n", ",\n  ")
    return f' "{key}": [\n  {lines}\n ]' if lines else f' "{key}": []'


def read_publication(path: PathLike) -> Publication:
    """Read and check a publication. It comes from another party, so nothing in it is trusted."""
    return parse_publication(read_bytes(path, MOST_BYTES), str(path))


def is_publication(path: PathLike) -> bool:
    """Whether a file looks like one, in any encoding and whole or not."""
    start = read_start(path).replace(b"\0", b"")
    return FORMAT.encode() in start or start.lstrip().startswith(b"{\n")


def check_publication_place(out: PathLike | None) -> None:
    """A slip in --out must not cost a seller an export."""
    check_writable(out)
    if (
        out
        and Path(out).exists()
        and Path(out).suffix.lower() != ".json"
        and read_start(out)
        and not is_publication(out)
    ):
        raise HushrecError(f"{out} exists and is no publication, so it would be lost. Choose another --out.")


@cache
def _validator(row: type) -> TypeAdapter[list[Any]]:
    return TypeAdapter(Annotated[list[row], Field(fail_fast=True)])  # type: ignore[valid-type,arg-type]


def parse_publication(content: bytes, name: str) -> Publication:
    try:
        parsed = from_json(as_utf8(content, name))
    except ValueError as error:
        raise HushrecError(f"{name} is not valid JSON ({error}). Ask the seller to publish it again.") from None
    check_format(parsed, FORMAT, VERSION, name)
    part = ""
    try:
        document = _Document.model_validate(parsed)
        part = "items "
        private = isinstance(document.privacy, Private)
        items = _frame(document.items, *((_NoisyItem, NOISY) if private else (_RankedItem, RANKED)))
        part = "picks "
        kind = (_NoisyPicked, NOISY_PICKED) if private else (_Picked, PICKED)
        picks = _frame(document.picks, *kind) if document.picks else None
        part = "pairs "
        pairs = _frame(document.pairs, _Pair, PAIRS) if document.pairs else None
        publication = Publication(document.seller, document.scale, document.privacy, items, pairs, picks)
        check_items(publication)
    except (ValidationError, HushrecError) as error:
        problem = part + first_problem(error) if isinstance(error, ValidationError) else str(error).rstrip(".")
        raise HushrecError(f"{name}: {problem}. Ask the seller to publish it again.") from None
    return publication


def _frame(unchecked: list[Any], row_type: type, schema: pl.Schema) -> pl.DataFrame:
    rows = _validator(row_type).validate_python(unchecked)
    columns = {
        key: [clean_id(row[key]) for row in rows] if kind == pl.String else [row.get(key) for row in rows]
        for key, kind in schema.items()
    }
    return pl.DataFrame(columns, schema=schema).sort("item", maintain_order=True)


def check_items(publication: Publication) -> None:
    """Refuse figures that contradict each other or the file's own promise."""
    scale, privacy = Scale.of(publication.scale), publication.privacy
    if not _LEAST_UNIT <= publication.standard_unit <= 1 / _LEAST_UNIT or scale.span < 1e-6:
        raise HushrecError(f"The scale {scale} is too narrow, or the unit is out of all proportion to it.")
    rules = {
        "is listed twice": pl.col("item").is_duplicated(),
        f"needs an id of 1 to {_LONGEST_ID} characters": ~pl.col("item").str.len_chars().is_between(1, _LONGEST_ID),
    }
    if isinstance(privacy, Exact):
        rules["has a count below the stated minimum"] = pl.col("count") < privacy.min_count
    if publication.picks is not None:
        _refuse(publication.picks, rules)
    if not isinstance(privacy, Private):
        rules[f"has a rating off the scale {scale}"] = ~pl.col("rating").is_between(scale.low, scale.high)
    _refuse(publication.items, rules)
    if publication.pairs is not None:
        if not isinstance(privacy, Exact):
            raise HushrecError("Only an exact publication can hold pairs.")
        listed, ends = publication.customer_counts()["item"].implode(), ("item", "other")
        rules = {
            "is in a pair with an item that is not listed": ~pl.all_horizontal(pl.col(ends).is_in(listed)),
            "is paired with itself": pl.col("item") == pl.col("other"),
            "is in the same pair twice": pl.struct(
                a=pl.min_horizontal(ends), b=pl.max_horizontal(ends)
            ).is_duplicated(),
            "is in a pair with a count below the stated minimum": pl.col("count") < privacy.min_count,
        }
        _refuse(publication.pairs, rules)


def _refuse(rows: pl.DataFrame, rules: dict[str, pl.Expr]) -> None:
    for problem, rule in rules.items():
        if len(wrong := rows.filter(rule)):
            raise HushrecError(f"The item {quote(wrong['item'][0])} {problem}.")
