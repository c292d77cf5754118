"""What the benchmarks share."""

import argparse
import logging
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from hushrec.arrays import Array
from hushrec.data import public
from hushrec.data.ratings import Ratings
from hushrec.evaluation.splits import make_folds
from hushrec.market.recommender import Recommender

Row = dict[str, Any]
logging.getLogger("hushrec").setLevel(logging.ERROR)


def best_time(work: Callable[[], Any], repeats: int = 7, patience: float = 12) -> tuple[float, Any]:
    """The fastest of several runs, and the result. Slow work is run fewer times."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < patience:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def in_turns(*works: Callable[[], Any], rounds: int = 7) -> list[tuple[float, None]]:
    """The fastest time of each. They take turns, so that a busy spell on the machine slows them alike."""
    times = [[best_time(work, 1)[0] for work in works] for _ in range(rounds)]
    return [(min(column), None) for column in zip(*times, strict=True)]


def run(*line: object) -> None:
    subprocess.run([str(part) for part in line], check=True, capture_output=True)


def hold_out(ratings: Ratings, seed: int = 0) -> tuple[Ratings, Ratings]:
    kept = np.random.default_rng(seed).random(len(ratings)) < 0.8
    return ratings.take(kept), ratings.take(~kept)


def rmse(estimates: Array | pl.Series | Sequence[float], test: Ratings) -> float:
    return float(np.sqrt(np.mean((np.asarray(estimates) - test.values) ** 2)))


def folds_of(name: str) -> Iterator[tuple[Ratings, Ratings, np.random.Generator]]:
    ratings = public.load_ratings(name)
    for number, (train, test) in enumerate(make_folds(ratings, "random", 5, 0)):
        yield ratings.take(train), ratings.take(test), np.random.default_rng([number, 1])


def rmse_of(model: Recommender, test: Ratings, rated: Ratings | None = None) -> float:
    return rmse(model.estimate(test.users, test.items, model.newcomers(rated))[0], test)


def main(description: str, tables: list[Callable[[], Iterator[Row]]]) -> None:
    named = {table.__name__: table for table in tables}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tables", nargs="*", default=list(named), help=", ".join(named))
    for name in parser.parse_args().tables:
        print(name)
        show(list(named[name]()))


def show(rows: list[dict[str, Any]]) -> None:
    """Print a Markdown table."""
    options = {"tbl_formatting": "MARKDOWN", "tbl_hide_column_data_types": True, "tbl_hide_dataframe_shape": True}
    with pl.Config(**options, tbl_rows=-1, tbl_cols=-1, tbl_width_chars=300, fmt_str_lengths=100, float_precision=4):
        print(str(pl.DataFrame(rows, infer_schema_length=None)).replace("null", "    "), end="\n\n", flush=True)
