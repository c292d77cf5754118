"""Public rating data sets."""

from dataclasses import dataclass

import polars as pl

from hushrec.data.downloads import locate
from hushrec.data.ratings import Ratings, read_true_ratings
from hushrec.data.scale import Scale

_STARS = Scale(1, 5, 1)
_TAGS_PER_BOOK = 30
_OPINIONS = "star|fav|best|love|dnf|finish|abandon|meh"
MARKETS = ("ca", "de", "fr", "in", "jp", "mx", "uk")


@dataclass(frozen=True)
class DataSet:
    ratings: str
    scale: Scale = _STARS


DATA_SETS = {
    "ml-100k": DataSet("ml-100k/u.data"),
    "ml-1m": DataSet("ml-1m/ratings.dat"),
    "movies-small": DataSet("movies-small/ratings_small.csv", Scale(0.5, 5, 0.5)),
    "goodbooks-10k": DataSet("goodbooks-10k/ratings.csv"),
    "jester5k": DataSet("jester5k/ratings.csv", Scale(-10, 10, 1)),
    **{f"xmarket-{market}": DataSet(f"xmarket-electronics/{market}_5core.txt") for market in MARKETS},
}


def load_ratings(name: str) -> Ratings:
    return read_true_ratings(locate(DATA_SETS[name].ratings), DATA_SETS[name].scale)


def load_books() -> pl.DataFrame:
    """Goodbooks' titles, authors and commonest tags. Its averages, and tags that are opinions, would leak ratings."""
    books, uses, names = (
        pl.read_csv(locate(f"goodbooks-10k/{name}.csv"), infer_schema=False) for name in ("books", "book_tags", "tags")
    )
    tags = (
        uses.join(names, on="tag_id", maintain_order="left")
        .filter(~pl.col("tag_name").str.contains(_OPINIONS))
        .group_by(book_id="goodreads_book_id")
        .agg(
            tags=pl.col("tag_name")
            .sort_by(-pl.col("count").cast(pl.Int64), "tag_name")
            .head(_TAGS_PER_BOOK)
            .str.join("|")
        )
    )
    return books.join(tags, on="book_id", how="left", maintain_order="left").select(
        pl.col("id").alias("item"), "title", "authors", "tags"
    )
