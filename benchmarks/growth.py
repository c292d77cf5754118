"""How time and memory grow, on generated data. Name tables to run only those."""

import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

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
    **{
        f"train --model {model}": f"train ratings.csv --model {model} --out other"
        for model in ("baseline", "svd", "svdpp", "nmf", "coclustering", "knn")
    },
    **{
        f"train --model {model}": f"train ratings.csv --model {model} --items catalog.csv --out other"
        for model in ("content", "hybrid")
    },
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
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_maxrss / 2**20, used.ru_utime + used.ru_stime)
"""


def write_world(folder: Path, size: int) -> None:
    world = generate(size // 20, size // 100, size)
    folder.mkdir()
    world.ratings.write_csv(folder / "ratings.csv")
    world.ratings.select("user", "item").write_csv(folder / "pairs.csv")
    world.catalog.write_csv(folder / "catalog.csv")


class Cost(NamedTuple):
    seconds: float
    peak: float
    """In GB."""
    processor_seconds: float
    loopback: float
    """In MB."""


def loopback_bytes() -> int:
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def measured(folder: Path, line: str) -> Cost:
    environment, before = os.environ | {"HUSHREC_HOME": str(folder)}, loopback_bytes()
    told = subprocess.check_output([sys.executable, "-c", MEASURED, *line.split()], cwd=folder, env=environment)
    return Cost(*map(float, told.split()), (loopback_bytes() - before) / 1e6)


def commands() -> Iterator[Row]:
    """With 20 ratings per user and 100 per item. A run on little data first compiles the kernels."""
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name) / str(size) for size in (10_000, *SIZES)]
        for folder in folders:
            write_world(folder, int(folder.name))
        for work, line in COMMANDS.items():
            _, small, large = (measured(folder, line) for folder in folders)
            growth = large.seconds / small.seconds / (SIZES[1] / SIZES[0] if "per user" in work else 1)
            print(work, small.seconds, large.seconds, large.peak, file=sys.stderr)
            yield {
                "command": work,
                "1 million, s": f"{small.seconds:.1f}",
                "10 million, s": f"{large.seconds:.1f}",
                "growth": f"{growth:.1f}",
                "peak, GB": f"{large.peak:.1f}",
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


def own_peak() -> float:
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 2**20


def cluster() -> Iterator[Row]:
    """Two workers on loopback, with a core each. A sweep's cost comes from the difference to a run of only 10."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.ERROR}
    worlds = {
        "ml-1m": (60, lambda: public.load_ratings("ml-1m")),
        "generated": (100, lambda: hushrec.read_ratings(generate(500_000, 100_000, SIZES[1]).ratings)),
    }
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, env={"NUMBA_NUM_THREADS": "1"}, **options
        ) as workers,
        distributed.Client(workers) as client,
        tempfile.TemporaryDirectory() as place,
    ):
        for name, (sweeps, load) in worlds.items():
            train, test = hold_out(load())
            parts = train.to_frame().with_columns(part=pl.int_range(pl.len()) % 8)
            parts.write_parquet(Path(place, name), partition_by="part")
            line = f"train {name} --out model --cluster {workers.scheduler_address} --set sweeps="
            _, short, whole = (measured(Path(place), f"{line}{count}") for count in (10, 10, sweeps))
            yield {
                "data": name,
                "ratings": f"{len(train):,}",
                "RMSE": rmse_of(hushrec.load(Path(place, "model")), test),
                "on one machine": rmse_of(hushrec.train(train), test),
                "seconds": round(whole.seconds),
                "MB": round(whole.loopback),
                "sweeps": sweeps,
                "per sweep, s": f"{(whole.seconds - short.seconds) / (sweeps - 10):.2f}",
                "per sweep, MB": round((whole.loopback - short.loopback) / (sweeps - 10)),
                "the command's CPU, s": round(whole.processor_seconds),
                "its peak, GB": f"{whole.peak:.1f}",
                "the workers' peaks, GB": f"{sum(client.run(own_peak).values()):.1f}",
            }


if __name__ == "__main__":
    main(__doc__, [commands, sellers, cluster])
