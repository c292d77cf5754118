"""Generated marketplaces with planted tastes, for the demo, tests and benchmarks. None of it is real."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hushrec.arrays import Array, Doubles

_CATEGORIES = ("kitchen", "garden", "audio", "camping", "office", "toys", "sports", "lighting")


@dataclass(frozen=True)
class Generated:
    ratings: pl.DataFrame
    """user, item, rating (1 to 5) and time."""
    catalog: pl.DataFrame
    """item, title and category."""
    expected: Doubles
    """Each rating before noise and rounding."""


def generate(users: int, items: int, ratings: int, *, seed: int = 0, noise: float = 0.6, factors: int = 4) -> Generated:
    """Long-tailed users and items. Each user has a favourite category, and picks from it half the time."""
    random = np.random.default_rng(seed)
    kinds = min(len(_CATEGORIES), items)
    favourite = random.integers(kinds, size=users)
    pairs = pl.DataFrame(schema={"user": pl.Int64, "item": pl.Int64})
    while len(pairs) < min(ratings, users * items // 2):
        user, item = _long_tail(random, users, ratings, 0.5), _long_tail(random, items, ratings, 0.8)
        in_favourite = item - item % kinds + favourite[user]
        item = np.where((random.random(ratings) < 0.5) & (in_favourite < items), in_favourite, item)
        pairs = pairs.vstack(pl.DataFrame({"user": user, "item": item})).unique(maintain_order=True).head(ratings)
    user, item = pairs["user"].to_numpy(), pairs["item"].to_numpy()

    category = np.arange(items) % kinds
    styles = random.normal(0, 0.35, (kinds, factors))
    tastes = styles[favourite] + random.normal(0, 0.35, (users, factors))
    traits = styles[category] + random.normal(0, 0.35, (items, factors))
    expected = 3.5 + random.normal(0, 0.35, users)[user] + random.normal(0, 0.6, items)[item]
    for k in range(factors):
        expected += tastes[user, k] * traits[item, k]
    stars = np.clip(np.rint(expected + random.normal(0, noise, len(user))), 1, 5).astype(np.int64)

    catalog = pl.DataFrame({"number": np.arange(items), "category": pl.Series(_CATEGORIES).gather(category)}).select(
        item=pl.format("item-{}", "number"),
        title=pl.format("Generated {} item {}", "category", "number"),
        category="category",
    )
    table = pairs.select(
        user=pl.format("shopper-{}", "user"),
        item=pl.format("item-{}", "item"),
        rating=stars,
        time=1_700_000_000 + random.integers(365 * 86400, size=len(user)),
    )
    return Generated(table, catalog, expected)


def _long_tail(random: np.random.Generator, size: int, draws: int, slope: float) -> Array:
    weights = (np.arange(size) + 10.0) ** -slope
    return random.choice(size, draws, p=weights / weights.sum())
