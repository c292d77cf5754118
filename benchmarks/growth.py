"""How time and memory grow, on generated data. Name tables to run only those."""

import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import distributed
import numpy as np
import polars as pl
import psutil
from common import Row, best_time, hold_out, main, rmse_of

import hushrec
from hushrec.data import public
from hushrec.data.generated import generate
from hushrec.seller.simulation import simulate_exact

SIZES = (1_000_000, 10_000_000)
COMMANDS = {
    "train": "train ratings.csv --out auto",
    "train --events": "train --events pairs.csv --out events",
    "train --model baseline": "train ratings.csv --model baseline --out other",
    "train --model svd": "train ratings.csv --model svd --out other",
    "train --model svdpp": "train ratings.csv --model svdpp --out other",
    "predict": "predict auto pairs.csv --out out.csv",
    "recommend --user": "recommend auto --user shopper-7",
    "recommend --all, per user": "recommend auto --all --out out.csv",
    "similar": "similar auto --item item-7",
    "inspect": "inspect auto",
    "publish": "publish ratings.csv --seller a --catalog catalog.csv --out a.json --new-ledger",
    "publish --exact --pairs": "publish ratings.csv --seller b --exact --pairs --out b.json --new-ledger",
    "perturb": "perturb ratings.csv --epsilon 2 --out out.csv --new-ledger",
    "evaluate --folds 1": "evaluate ratings.csv --folds 1 --out report",
}
# A fresh parent, as a child's peak memory starts from its parent's.
MEASURED = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, "-m", "hushrec", *sys.argv[1:]], check=True, capture_output=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20)
"""


def write_world(folder: Path, size: int) -> None:
    world = generate(size // 20, size // 100, size)
    folder.mkdir()
    world.ratings.write_csv(folder / "ratings.csv")
    world.ratings.select("user", "item").write_csv(folder / "pairs.csv")
    world.catalog.write_csv(folder / "catalog.csv")


def measured(folder: Path, line: str) -> tuple[float, float]:
    """Seconds, and the peak in GB."""
    environment = os.environ | {"HUSHREC_HOME": str(folder)}
    seconds, peak = subprocess.check_output(
        [sys.executable, "-c", MEASURED, *line.split()], cwd=folder, env=environment
    ).split()
    return float(seconds), float(peak)


def commands() -> Iterator[Row]:
    """With 20 ratings per user and 100 per item. A run on little data first compiles the kernels."""
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name) / str(size) for size in (10_000, *SIZES)]
        for folder in folders:
            write_world(folder, int(folder.name))
        for work, line in COMMANDS.items():
            _, (small, _), (large, peak) = (measured(folder, line) for folder in folders)
            growth = large / small / (SIZES[1] / SIZES[0] if "per user" in work else 1)
            print(work, small, large, peak, file=sys.stderr)
            yield {
                "command": work,
                "1 million, s": f"{small:.1f}",
                "10 million, s": f"{large:.1f}",
                "growth": f"{growth:.1f}",
                "peak, GB": f"{peak:.1f}",
            }


def sellers() -> Iterator[Row]:
    own, rest = hold_out(hushrec.read_ratings(generate(50_000, 10_000, 1_000_000).ratings))
    random = np.random.default_rng(0)
    shares = [
        rest.take(np.flatnonzero(random.integers(50, size=len(rest.users.ids))[rest.users.codes] == 0))
        for _ in range(1000)
    ]
    with tempfile.TemporaryDirectory() as folder:
        files, entries = [], [0]
        for number, share in enumerate(shares):
            publication = simulate_exact(share, f"seller-{number}", 2, pairs=True)
            publication.save(file := Path(folder) / f"{number}.json")
            files.append(file)
            entries.append(entries[-1] + len(publication.items) + len(publication.pairs))
        alone = best_time(lambda: hushrec.train(own), 3)[0]
        for count in (100, 1000):
            extra = best_time(lambda count=count: hushrec.train(own, publications=files[:count]), 3)[0] - alone
            yield {
                "sellers": count,
                "entries": entries[count],
                "extra seconds": extra,
                "per entry, µs": 1e6 * extra / entries[count],
            }


def cluster() -> Iterator[Row]:
    """Two workers on loopback. A sweep's cost is the difference between 10 sweeps and 30."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.ERROR}
    worlds = {
        "ml-1m": lambda: public.load_ratings("ml-1m"),
        "generated": lambda: hushrec.read_ratings(generate(500_000, 100_000, SIZES[1]).ratings),
    }
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, env={"NUMBA_NUM_THREADS": "1"}, **options
    ) as workers:
        for name, load in worlds.items():
            train, test = hold_out(load())
            with tempfile.TemporaryDirectory() as folder:
                train.to_frame().with_columns(part=pl.int_range(pl.len()) % 8).write_parquet(
                    folder, partition_by="part"
                )

                def fit(folder: str = folder, **settings: int) -> tuple[float, int, hushrec.Recommender]:
                    start, sent = time.perf_counter(), psutil.net_io_counters(pernic=True)["lo"].bytes_sent
                    model = hushrec.train(folder, cluster=workers.scheduler_address, settings=settings)
                    return (
                        time.perf_counter() - start,
                        psutil.net_io_counters(pernic=True)["lo"].bytes_sent - sent,
                        model,
                    )

                whole, short, long = fit(), fit(sweeps=10), fit(sweeps=30)
                seconds, sent = ((long[part] - short[part]) / 20 for part in (0, 1))
                yield {
                    "data": name,
                    "ratings": len(train),
                    "users": len(train.users.ids),
                    "RMSE": rmse_of(whole[2], test),
                    "on one machine": rmse_of(hushrec.train(train), test),
                    "seconds": round(whole[0]),
                    "per sweep, s": f"{seconds:.2f}",
                    "per sweep, MB": round(sent / 1e6),
                    "the rest, s": round(short[0] - 10 * seconds),
                    "the rest, MB": round((short[1] - 10 * sent) / 1e6),
                }


if __name__ == "__main__":
    main(__doc__, [commands, sellers, cluster])
