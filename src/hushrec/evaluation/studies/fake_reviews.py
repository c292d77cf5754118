"""How far dishonest reviewers move an item's average and its reputation ranking."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from hushrec.data.ratings import Ratings, read_true_ratings
from hushrec.seller.rankings import RANKINGS

SHARES = (0.1, 0.25, 0.5)
ATTACKS = ("throwaway accounts", "a ring of accounts", "camouflaged accounts", "bribed reviewers")
_TARGETS = 30
_CAMOUFLAGE = 20


def shifts(ratings: Ratings, random: np.random.Generator) -> Iterator[dict[str, Any]]:
    """Attackers give the top rating to some poorly rated items. Their number is a share of each item's raters."""
    honest = ratings.to_frame().select("user", "item", "rating")
    items = honest.group_by("item").agg(pl.len(), pl.col("rating").mean()).sort("item")
    poor = items.filter(pl.col("len") >= 20).filter(pl.col("rating") <= pl.col("rating").median())
    targets = poor[random.permutation(len(poor))[:_TARGETS]]
    cover = (
        items.join(targets, on="item", how="anti")
        .sort("len", "item")
        .tail(_CAMOUFLAGE)
        .select("item", pl.col("rating").round())
    )
    places = ratings.items.ids.find(targets["item"])
    before = {name: ranking().rank(ratings)[places] for name, ranking in RANKINGS.items()}
    top = pl.lit(ratings.scale.high, pl.Float64).alias("rating")
    for share in SHARES:
        seats = targets.select("item", seat=pl.int_ranges((pl.col("len") * share).ceil().cast(int))).explode("seat")
        throwaway = seats.select(user=pl.format("fake {} {}", "item", "seat"), item="item", rating=top)
        raters = honest.join(targets.select("item"), on="item", maintain_order="left").sample(
            fraction=1, shuffle=True, seed=int(random.integers(2**31))
        )
        added = (
            throwaway,
            seats.select(user=pl.format("fake {}", "seat"), item="item", rating=top),
            pl.concat([throwaway, throwaway.select("user").join(cover, how="cross")]),
            raters.filter(pl.int_range(pl.len()).over("item") < share * pl.len().over("item")).with_columns(top),
        )
        for attack, rows in zip(ATTACKS, added, strict=True):
            attacked = read_true_ratings(pl.concat([honest, rows]), ratings.scale)
            for name, ranking in RANKINGS.items():
                moved = float(np.mean(ranking().rank(attacked)[places] - before[name]))
                yield {"model": name, "setting": attack, "share": share, "metric": "ranking_shift", "value": moved}
