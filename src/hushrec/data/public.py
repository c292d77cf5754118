"""Public rating data sets, read from the folder that HUSHREC_DATA names."""

import os
from dataclasses import dataclass
from pathlib import Path

from hushrec.data.ratings import Ratings, read_true_ratings
from hushrec.data.scale import Scale
from hushrec.errors import HushrecError

_STARS = Scale(1, 5, 1)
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


def locate(file: str) -> Path:
    if not (folder := os.environ.get("HUSHREC_DATA")):
        raise HushrecError("Set HUSHREC_DATA to the folder that holds the public data sets.")
    return Path(folder) / file


def load_ratings(name: str) -> Ratings:
    return read_true_ratings(locate(DATA_SETS[name].ratings), DATA_SETS[name].scale)
