import io
import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from helpers import small_world, write

WORLD = small_world()


@pytest.fixture
def shop(command):
    WORLD.ratings[:1000].write_csv("own.csv")
    WORLD.ratings[1000:].write_csv("seller.csv")
    WORLD.catalog.write_csv("catalog.csv")
    command("publish seller.csv --seller acme --catalog catalog.csv --out pubs/acme.json")
    command("publish seller.csv --seller bolt --exact --ranking reputation --min-count 3 --out pubs/bolt.json")
    command(
        "import-rankings --seller cove --out pubs/cove.json", write("shown.csv", "item,rating,count\nnovel,4.8,200\n")
    )
    command("train own.csv --publications pubs --items catalog.csv --out m")


def test_main_job(shop, command):
    lists = pl.read_csv(io.StringIO(command("recommend m --all -n 3 --where category=toys").out))
    assert lists.columns == ["user", "rank", "item", "score", "basis"] and lists["rank"].max() == 3
    estimates = command("predict m --format json", write("pairs.csv", "user,item\nshopper-1,novel\nwho,what\n")).out
    assert [row["basis"] for row in json.loads(estimates)] == ["sellers", "mean"]
    command("similar m --item item-1 --item item-2 -n 4 --out like.parquet")
    assert pl.read_parquet("like.parquet").shape == (4, 4)
    write("new.csv", "user,item,rating\n[b]new,item-1,5\n")
    assert "[b]new" in command("recommend m --rated new.csv --format table").out
    assert (
        command("recommend m --user shopper-1 --only", write("none.csv", "item\n")).out
        == "user,rank,item,score,basis\n"
    )


def test_inspect_says_what_each_file_reveals(shop, command):
    command("perturb own.csv --epsilon 1 --out reports.csv")
    for file, words in {
        "pubs/acme.json": "epsilon 3",
        "pubs/bolt.json": "no formal guarantee",
        "pubs/cove.json": "already shows",
        "reports.csv": "who rated which item",
        "own.csv": "Nothing is hidden",
        "m": "which items each user picked",
        "home/ledgers/reports.ledger": "1,000 reports",
        next(Path().glob("home/ledgers/seller-acme*.ledger")): "keyed hashes",
    }.items():
        assert words in command("inspect", file).out


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("train missing.csv --out m", "missing.csv"),
        ("train own.csv --out own.csv", "also an input"),
        ("train own.csv --out m --scale 1 4", "--scale"),
        ("train own.csv --out m --model svd --set factors=none", "factors"),
        ("train own.csv --out m --publications home", "no .json"),
        ("train own.csv --out m --seed -1", "--seed"),
        ("recommend m", "--user"),
        ("recommend m --all -n 0 --out m2", "-n"),
        ("recommend m --all --where colour=red", "'category'"),
        ("recommend own.csv --all", "not a hushrec model"),
        ("publish seller.csv --seller dune --out m", "--catalog"),
    ],
)
def test_bad_input_is_explained_and_loses_nothing(shop, command, line, words):
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert words in command(line, fails=True).err
    assert before == {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_demo_shows_a_gain_and_can_run_again(command):
    command("demo --out d")
    lines = command("demo --out d").out.splitlines()
    alone, helped = (
        float(next(line for line in lines if words in line).split()[-1])
        for words in ("without sellers", "exact publications")
    )
    assert helped < alone
    assert Path("d/shop.hushrec").exists() and not Path("home").exists()
    write("mine/catalog.csv", "precious")
    assert "other files" in command("demo --out mine", fails=True).err


def test_help_imports_nothing_heavy():
    trace = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "hushrec", "--help"], capture_output=True, text=True
    )
    assert "recommend" in trace.stdout
    assert not any(f" {module}\n" in trace.stderr for module in ("numpy", "polars", "numba", "pydantic"))
