"""Ways to hold ratings out. Each gives, per fold, a mask of training rows and a mask of test rows."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from hushrec.arrays import Mask
from hushrec.data.ratings import Ratings
from hushrec.errors import HushrecError, quote

SPLITS = {
    "random": "each fold holds out a random share of all rows",
    "user": "each fold holds out the same share of every user's rows; a user's only row is always trained on",
    "time": "each fold tests on one stretch of the later rows, and trains on everything before it",
}
MOST_FOLDS = 20


def make_folds(ratings: Ratings, split: str, folds: int, seed: int) -> list[tuple[Mask, Mask]]:
    """One fold holds out a fifth."""
    if split not in SPLITS:
        raise HushrecError(f"--split is one of {', '.join(SPLITS)}, not {quote(split)}.")
    if not isinstance(folds, int) or not 1 <= folds <= MOST_FOLDS:
        raise HushrecError(f"--folds is a whole number from 1 to {MOST_FOLDS}, not {quote(folds)}.")
    if split == "time":
        return list(_by_time(ratings, folds))
    random, parts = np.random.default_rng(seed), folds if folds > 1 else 5
    places = random.permutation(len(ratings))
    if split == "user":
        # Dealt in turn within each user, in a random order.
        places[np.lexsort((places, ratings.users.codes))] = np.arange(len(ratings))
    part = places % parts
    if split == "user":
        part[np.bincount(ratings.users.codes)[ratings.users.codes] == 1] = -1
    return [(part != fold, part == fold) for fold in range(folds)]


def _by_time(ratings: Ratings, folds: int) -> Iterator[tuple[Mask, Mask]]:
    times = ratings.times()
    if missing := int(np.isnan(times).sum()):
        raise HushrecError(f"--split time needs a time on every row, and {missing:,} have none. Use --split random.")
    cuts = np.quantile(times, np.linspace(0.8 if folds == 1 else 0.5, 1, folds + 1), method="lower")
    if not (np.diff(cuts) > 0).all():
        raise HushrecError("There are too few distinct times to split by. Use fewer --folds, or --split random.")
    for start, end in pairwise(cuts):
        yield times <= start, (times > start) & (times <= end)
