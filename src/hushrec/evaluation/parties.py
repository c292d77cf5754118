"""Dealing one set of ratings out to sellers and a marketplace, as the marketplace study does."""

import numpy as np

from hushrec.data.ratings import Ratings


def deal(ratings: Ratings, sellers: int, random: np.random.Generator) -> tuple[Ratings, dict[str, Ratings]]:
    """Each rating goes to party i of k with chance 2i / (k(k + 1)). The last and largest is the marketplace."""
    sizes = np.arange(1, sellers + 2)
    party = random.choice(len(sizes), len(ratings), p=sizes / sizes.sum())
    digits = len(str(sellers))
    shares = {f"seller-{number + 1:0{digits}}": ratings.take(party == number) for number in range(sellers)}
    return ratings.take(party == sellers), shares
