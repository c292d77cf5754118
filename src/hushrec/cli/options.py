"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hushrec.assignments import caps_by_name, values_by_name

if TYPE_CHECKING:
    from hushrec.market.filters import FilterOptions


class OutputFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    PARQUET = "parquet"


MODEL_NAMES = "auto, baseline, svd, svdpp, nmf, knn, knn-zscore, coclustering, content or hybrid."

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that train wrote.")]
RatingsFile = Annotated[Path, Argument(metavar="RATINGS", help="A table of user, item, rating and optionally time.")]
OutFile = Annotated[Path, Option(metavar="FILE", help="The file to write.")]
Scale = Annotated[tuple[float, float] | None, Option(metavar="LOW HIGH", help="The range of ratings.  [default: 1 5]")]
Step = Annotated[float | None, Option(help="The distance between rating levels.  [default: a quarter of the range]")]
Columns = Annotated[
    str | None, Option(metavar="ROLE=NAME,...", help="Columns by name or position, as in user=A,item=2.")
]
ItemColumn = Annotated[str | None, Option(metavar="NAME", help="The catalogue's id column, if it is not clear.")]
Seed = Annotated[int, Option(help="The same seed gives the same result. It never reaches privacy noise.")]

Seller = Annotated[str, Option(metavar="NAME", help="The name that the marketplace knows you by.")]
Catalog = Annotated[Path | None, Option(metavar="FILE", help="The marketplace's public list of items.")]
Products = Annotated[Path | None, Option(metavar="FILE", help="Your shop's product export, to match by barcode.")]
Mapping = Annotated[list[Path] | None, Option(metavar="FILE", help="A table of seller_item, item. May be repeated.")]
Unmatched = Annotated[
    Path | None, Option(metavar="FILE", help="Where to list what did not match.  [default: beside your export]")
]
Ledger = Annotated[
    Path | None, Option(metavar="FILE", help="The record of earlier runs.  [default: under HUSHREC_HOME]")
]
NewLedger = Annotated[bool, Option("--new-ledger", help="Start afresh. This spends everyone's privacy again.")]

Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")]
Database = Annotated[
    str | None,
    Option(
        metavar="URL",
        envvar="HUSHREC_DATABASE",
        help="postgresql://... or sqlite:///FILE.  [default: SQLite under HUSHREC_HOME]",
    ),
]
Publications = Annotated[Path | None, Option(metavar="DIR", help="A folder of the sellers' .json files.")]
Items = Annotated[Path | None, Option(metavar="FILE", help="The catalogue: an item column, and any details.")]
Events = Annotated[Path | None, Option(metavar="FILE", help="Purchases and clicks: user, item and optionally type.")]
ReportFolder = Annotated[Path, Option(metavar="DIR", help="Where to write the report. An interrupted run resumes.")]
Folds = Annotated[int, Option(help="How many times to hold data out.")]
Rated = Annotated[Path | None, Option(metavar="FILE", help="Score these users from their user,item,rating rows alone.")]
Length = Annotated[int, Option("-n", help="The length of a list.")]
Only = Annotated[Path | None, Option(metavar="FILE", help="List only the items in this table.")]
Exclude = Annotated[Path | None, Option(metavar="FILE", help="Never list the items in this table.")]
Where = Annotated[
    list[str] | None, Option(metavar="COLUMN=VALUE", help="Only items with this detail. May be repeated.")
]
MaxPer = Annotated[list[str] | None, Option(metavar="COLUMN=N", help="At most N items for each value of this detail.")]
Format = Annotated[OutputFormat | None, Option("--format", help="[default: a table on a terminal, otherwise CSV]")]
ResultFile = Annotated[Path | None, Option("--out", metavar="FILE", help="Write here instead of standard output.")]


def beside(export: Path | None) -> Path | None:
    """Not beside the publication: the list shows which products have reviews, and that folder may be shared."""
    return export and export.absolute().parent / f"{export.absolute().name.partition('.')[0]}.unmatched.csv"


def filters(
    only: Path | None, exclude: Path | None, where: list[str] | None, max_per: list[str] | None
) -> "FilterOptions":
    return {"only": only, "exclude": exclude, "where": values_by_name(where), "max_per": caps_by_name(max_per)}
