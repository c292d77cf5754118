"""Dealing one set of ratings out to sellers and a marketplace, as the marketplace study does."""

import numpy as np

from hushrec.arrays import Array
from hushrec.data.ratings import Ratings


def party_of_each(rows: int, sellers: int, random: np.random.Generator) -> Array:
    """Each row goes to party i of k with chance 2i / (k(k + 1)). The last and largest is the marketplace."""
    sizes = np.arange(1, sellers + 2)
    return random.choice(len(sizes), rows, p=sizes / sizes.sum())


def deal(ratings: Ratings, sellers: int, random: np.random.Generator) -> tuple[Ratings, dict[str, Ratings]]:
    """The marketplace's share, and each seller's by name."""
    party, digits = party_of_each(len(ratings), sellers, random), len(str(sellers))
    shares = {f"seller-{number + 1:0{digits}}": ratings.take(party == number) for number in range(sellers)}
    return ratings.take(party == sellers), shares
