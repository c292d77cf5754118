"""Folders as Arrow and Spark write them, with the partition column only in the folders' names."""

from pathlib import Path

import polars as pl
import pyarrow.parquet as pq
import pytest
from helpers import table

import hushrec
from hushrec.data.events import read_events

RATINGS = pl.DataFrame(
    {"user": ["007", "007", "a/b c", "7"], "item": "x", "rating": [1, 5, 3, 2], "time": [999, 1000, 5, 5]}
)


def partitioned(frame, *columns):
    pq.write_to_dataset(frame.to_arrow(), "folder", partition_cols=columns)
    return "folder"


@pytest.mark.parametrize("columns", [["user"], ["time"], ["rating", "item"]])
def test_any_partitioning_gives_the_same_ratings(columns):
    expected = [("007", "x", 5), ("7", "x", 2), ("a/b c", "x", 3)]
    folder = partitioned(RATINGS, *columns)
    for source in (folder, sorted(Path(folder).rglob("*.parquet"))):
        assert hushrec.read_ratings(source).to_frame()["user", "item", "rating"].rows() == expected


def test_events_keep_their_types():
    events = pl.DataFrame({"user": "a", "item": ["x", "y", "z"], "type": ["click", "purchase", "impression"]})
    assert read_events(partitioned(events, "type")).values.tolist() == [0.25, 1]


def test_a_files_own_column_beats_a_folders_name():
    frame = RATINGS.rename({"time": "timestamp"}).with_columns(time=pl.Series([2, 1, 1, 1]))
    assert hushrec.read_ratings(partitioned(frame, "time")).values[0] == 5


def test_every_command_takes_a_folder(command):
    partitioned(table("a,x,4 b,x,2 b,y,5"), "item")
    command("train folder --model baseline --out model")
    assert len(command("predict model folder").out.splitlines()) == 4
    assert "3 true ratings" in command("inspect folder").out
    command("perturb folder --epsilon 2 --out reports.csv")
    assert len(pl.read_csv("reports.csv")) == 3
    command("publish folder --seller acme --exact --min-count 1 --out acme.json")
    assert len(hushrec.read_publication("acme.json").items) == 2


def test_a_file_inside_an_input_folder_is_not_overwritten(command):
    part = next(Path(partitioned(RATINGS, "item")).rglob("*.parquet"))
    assert "also an input" in command(f"train folder --out {part}", fails=True).err
    assert len(pl.read_parquet(part)) == 4
