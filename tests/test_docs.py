"""The examples in the manual run as they stand."""

import re
from pathlib import Path

import pytest
from helpers import small_world, table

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
