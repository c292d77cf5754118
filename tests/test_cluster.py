"""Training and lists on a real Dask scheduler, with worker processes on loopback."""

import logging
import os
import signal
from pathlib import Path

import distributed
import numpy as np
import polars as pl
import pytest
from helpers import hold_out, rmse, table
from serving import wait_for

import hushrec
from hushrec import HushrecError
from hushrec.cluster import blocks, loading, workers
from hushrec.data.generated import generate
from hushrec.models.auto import sampling
from hushrec.seller.simulation import simulate_exact

WORLD = generate(1500, 200, 30_000)
TRAIN, TEST = hold_out(hushrec.read_ratings(WORLD.ratings))
QUICK = {"sweeps": 10}
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as started:
        yield started


@pytest.fixture
def address(cluster, monkeypatch):
    monkeypatch.setattr(loading, "ROWS_PER_PART", 8000)
    monkeypatch.setattr(blocks, "_GRAM_ENTRIES_PER_TASK", 20_000)
    return cluster.scheduler_address


def partitioned(frame, folder="ratings"):
    """Not by user, so every user has rows in several files."""
    frame.with_columns(day=pl.int_range(pl.len()) % 3).write_parquet(folder, partition_by="day")
    return folder


@pytest.mark.parametrize("model", ["auto", "baseline"])
def test_a_cluster_gives_one_machines_model_and_lists(model, address, command):
    folder = partitioned(TRAIN.to_frame())
    command(f"train {folder} --model {model} --out far.hushrec --cluster {address}")
    far, near = hushrec.load("far.hushrec"), hushrec.train(folder, model)
    assert rmse(far, TEST) == pytest.approx(rmse(near, TEST), abs=0.001)
    assert (far.recommend()["item"] == near.recommend()["item"]).mean() > 0.9
    line = f"recommend far.hushrec --all -n 3 {'--explain' if model == 'auto' else ''}"
    assert command(f"{line} --cluster {address}").out == command(line).out


def test_every_kind_of_input_and_repeats_across_files(address, caplog):
    frame = TRAIN.to_frame()
    folder = partitioned(pl.concat([frame[:15_000], frame[:10].with_columns(rating=1.0, time=2 * pl.col("time"))]))
    hushrec.perturb(frame[15_000:20_000], 2, out="reports.parquet")
    inputs = {
        "events": partitioned(frame[20_000:].select("user", "item"), "events"),
        "publications": [simulate_exact(TEST, "acme", 2, pairs=True)],
        "items": WORLD.catalog,
        "settings": QUICK,
    }
    far = hushrec.train([folder, "reports.parquet"], cluster=address, **inputs)
    assert "repeat a user and item" in caplog.text
    near = hushrec.train([folder, "reports.parquet"], **inputs)
    assert far.state.summary.model_dump(exclude={"mean"}) == near.state.summary.model_dump(exclude={"mean"})
    assert np.array_equal(far.state.seen_items, near.state.seen_items)
    assert rmse(far, TEST) == pytest.approx(rmse(near, TEST), abs=0.001)
    assert (far.recommend()["item"] == near.recommend()["item"]).mean() > 0.9


def test_reports_set_the_scale_of_every_file(address):
    table("a,x,9 b,x,7 b,y,10").write_parquet("clear.parquet")
    hushrec.perturb(table("c,x,8 c,y,2"), 2, scale=(1, 10), out="reports.parquet")
    pl.read_parquet("reports.parquet").clear().write_parquet("empty.parquet")
    files = ["clear.parquet", "empty.parquet", "reports.parquet"]
    far, near = (hushrec.train(files, "baseline", cluster=where) for where in (address, None))
    assert far.scale.bounds == (1, 10)
    assert far.predict("a", ["y"])["estimate"][0] == pytest.approx(near.predict("a", ["y"])["estimate"][0])


def test_one_row_is_enough(address):
    table("a,x,4").write_parquet("one.parquet")
    model = hushrec.train("one.parquet", cluster=address, settings=QUICK)
    assert model.predict("a", ["x"]).equals(hushrec.train("one.parquet", settings=QUICK).predict("a", ["x"]))


def test_bad_input_is_named(address, command):
    table("a,x,4 b,x,9").write_parquet("bad.parquet")
    assert "row 2" in command(f"train bad.parquet --out m --cluster {address}", fails=True).err
    assert "auto or baseline" in command(f"train bad.parquet --model svd --out m --cluster {address}", fails=True).err
    with pytest.raises(HushrecError, match="Parquet files"):
        hushrec.train(TRAIN, cluster=address)
    assert not Path("m").exists()


def test_a_worker_killed_in_mid_run_changes_nothing(address, monkeypatch):
    folder = partitioned(TRAIN.to_frame())
    hushrec.train(folder, cluster=address, settings=QUICK).save("calm")
    with distributed.Client(address) as client:
        victim = next(iter(client.run(os.getpid).values()))

    def deadly(sweeps, description):
        for sweep in sweeps:
            if sweep == 5:
                os.kill(victim, signal.SIGKILL)
            yield sweep

    monkeypatch.setattr(sampling, "track", deadly)
    hushrec.train(folder, cluster=address, settings=QUICK).save("shaken")
    assert Path("calm").read_bytes() == Path("shaken").read_bytes()


def test_a_cluster_that_loses_every_worker_is_given_up(monkeypatch, caplog):
    monkeypatch.setattr(workers, "_WATCH_SECONDS", 0.01)
    with (
        distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", **LOOPBACK) as alone,
        pytest.raises(HushrecError, match="lost all its workers"),
        workers.connect(alone.scheduler_address) as connected,
    ):
        alone.scale(0)
        wait_for(lambda: not alone.scheduler.workers)
        connected.gather([connected.submit(0, abs, -1)])
    assert "no workers left" in caplog.text
