"""The examples in the manual run as they stand."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from helpers import small_world, table
from serving import free_port

import hushrec

ROOT = Path(__file__).parents[1]


@pytest.fixture
def files():
    world = small_world()
    world.ratings.write_csv("ratings.csv")
    world.ratings.select("user", "item").write_csv("events.csv")
    world.ratings.select("user", "item").head(5).write_csv("pairs.csv")
    world.catalog.write_csv("catalog.csv")
    small_world(1).ratings.write_csv("reviews.csv")
    world.catalog.select("item", gtin=None).write_csv("products.csv")
    table("new,item-1,5").write_csv("newcomer.csv")
    table("x,item-1,5").select("item", "rating").write_csv("shown.csv")
    hushrec.publish("reviews.csv", "other", exact=True, out="publications/other.json")


@pytest.mark.parametrize(
    "page", ["README", "docs/marketplace", "docs/models", "docs/evaluation", "docs/privacy", "docs/sellers"]
)
def test_examples_run(page, files, command):
    ran = 0
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", (ROOT / f"{page}.md").read_text(), re.DOTALL):
        if language == "python":
            exec(code, {})
            ran += 1
        for line in re.findall(r"^hushrec ([^#\n]*)", code, re.MULTILINE):
            command(line)
            ran += 1
    assert ran


def run_shell_example(page, replacements):
    """The page's first example, in a real shell. What it leaves in the background ends with it."""
    code = re.search(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]
    for old, new in replacements.items():
        assert old in code
        code = code.replace(old, new)
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "no_proxy": "127.0.0.1"}
    script = f"set -e; trap 'kill $(jobs -p)' EXIT; pip() {{ :; }}\n{code}"
    return subprocess.run(
        ["bash", "-c", script], env=os.environ | path, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def test_the_service_example_runs(files, monkeypatch):
    port = free_port()
    monkeypatch.setenv("HUSHREC_URL", f"http://127.0.0.1:{port}")
    answer = run_shell_example("docs/service.md", {"serve &": f"serve --port {port} &", ":8000": f":{port}"})
    assert len(json.loads(answer)["items"]) == 10


def test_the_cluster_example_runs(files):
    small_world().ratings.with_columns(part=pl.int_range(pl.len()) % 2).write_parquet("ratings", partition_by="part")
    run_shell_example("docs/cluster.md", {"8786": str(free_port())})
    assert pl.read_csv("lists.csv")["user"].n_unique() == 200


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], page
