"""The shopper's script, the demo shop and the operator's page, in a real browser."""

import json

import numpy as np
import pytest
from helpers import document, small_world, table
from playwright.sync_api import expect
from serving import running

import hushrec
from hushrec.container import unpack
from hushrec.data.scale import Scale
from hushrec.market import device
from hushrec.privacy.mechanisms import choose_mechanism

WORLD = small_world()
RATINGS = WORLD.ratings.drop("time").vstack(table("a,rare,5 b,rare,4").cast({"rating": int}))
START = """async ([user, token]) => {
  window.hushrec = await import("/hushrec.js");
  window.shopper = new hushrec.Shopper({ user, token, epsilon: 1 });
}"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with running(f"sqlite:///{tmp_path_factory.mktemp('shop') / 'service.db'}", demo_shop=True) as service:
        hushrec.upload(RATINGS, items=WORLD.catalog, url=service.url, key=service.key)
        service.post("/v1/publications", document([], seller="<b>x</b>"))
        service.new_key("shop")
        service.train()
        yield service


@pytest.fixture
def page(browser_page, shop):
    requests = browser_page.sent = []
    browser_page.on("request", lambda request: requests.append((request.url, request.post_data)))
    yield browser_page
    assert all(url.startswith((shop.url, "data:")) for url, _ in requests)


def start(page, shop, user):
    page.goto(shop.url)
    page.evaluate(START, [user, shop.token(user)])


def rate(page, ratings):
    page.evaluate("async (rows) => { for (const row of rows) await shopper.rate(...row); }", list(ratings.items()))


def test_the_devices_list_is_pythons(page, shop):
    content = shop.get("/v1/device-model").content
    exported = unpack(content, "", device.FORMAT, 1, "")["items"]
    assert "rare" not in exported
    assert b"shopper-" not in content
    model = hushrec.train(RATINGS, items=WORLD.catalog, publications=[])
    shop.post("/v1/items", {"item": "item-2", "in_stock": False})
    start(page, shop, "ranker")
    random, ratings = np.random.default_rng(0), {}
    for size in (0, 1, 4, 25):
        ratings |= {str(item): float(random.integers(2, 11) / 2) for item in random.choice(exported, size)}
        rate(page, ratings)
        rated = table([("ranker", *row) for row in ratings.items()]) if ratings else None
        expected = model.recommend("ranker", rated=rated, only=exported, exclude=["item-2"]).drop("user").to_dicts()
        close = [row | {"score": pytest.approx(row["score"], rel=1e-4)} for row in expected]
        assert page.evaluate("shopper.recommend()") == close


def test_only_reports_leave_and_none_is_redrawn(page, shop):
    names = [f"item-{n}" for n in range(30)]
    start(page, shop, "private")
    page.route("**/v1/reports", lambda route: route.abort(), times=1)
    rate(page, dict.fromkeys(names, 4.321))
    page.evaluate("shopper.recommend()")
    before = len(page.sent)
    rate(page, dict.fromkeys(names, 1.234))
    page.evaluate("shopper.recommend()")
    assert len(page.sent) == before
    page.evaluate("shopper.erase()")
    start(page, shop, "private")
    rate(page, dict.fromkeys(names, 2.345))

    assert not any(true in repr(page.sent) for true in ("4.321", "1.234", "2.345"))
    rows = [row for _, body in page.sent if body for row in json.loads(body)]
    assert {tuple(row) for row in rows} == {("user", "item", "report", "mechanism")}
    assert (len(rows), len({(row["item"], row["report"]) for row in rows})) == (61, 30)
    assert len(shop.get("/v1/shoppers", user="private")["reports"]) == 30


def test_draws_follow_the_table_and_a_leaky_table_is_refused(page, shop):
    start(page, shop, "counter")
    served, mechanism = shop.get("/v1/mechanism", epsilon=2), choose_mechanism("auto", 2, Scale.of())
    page.evaluate("(t) => { window.table = { ...t, weights: t.weights.map((row) => row.map(BigInt)) }; }", served)
    for level in (0, 4):
        draws = page.evaluate("(level) => Array.from({ length: 20000 }, () => hushrec.draw(table, level))", level)
        shares = np.bincount(mechanism.columns_of(np.array(draws, float))) / len(draws)
        assert shares == pytest.approx(mechanism.table.chances[level], abs=0.02)
    with pytest.raises(Exception, match="does not give epsilon"):
        page.evaluate("hushrec.checkTable(table, 1.99)")


def test_the_demo_shop_ranks_from_stars(page, shop):
    page.goto(f"{shop.url}/shop")
    expect(page.locator("#basis")).to_contain_text("Popular")
    page.locator("#list button").nth(4).click()
    expect(page.locator("#basis")).to_contain_text("your true ratings")
    expect(page.locator("#mine .lit")).to_have_count(5)
    expect(page.locator("#sent li")).to_have_count(1)
    page.click("#erase")
    expect(page.locator("#sent li, #mine li")).to_have_count(0)


def test_the_operators_page_needs_a_key_and_keeps_text_as_text(page, shop):
    page.goto(shop.url)
    page.fill("#key", "wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("valid key")
    page.fill("#key", shop.key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("cell", name="<b>x</b>")).to_be_visible(timeout=60_000)
    assert page.locator("img").count() == 2


def test_the_api_page_works_offline(page, shop):
    page.goto(f"{shop.url}/docs")
    expect(page.get_by_text("/v1/out-of-stock").first).to_be_visible(timeout=60_000)


def test_a_rating_survives_being_offline_and_a_refused_report_blocks_no_other(page, shop):
    page.route("**/v1/**", lambda route: route.abort())
    start(page, shop, "offline")
    rate(page, {"not in the catalogue": 3, "item-1": 5})
    page.unroute("**/v1/**")
    page.evaluate("shopper.flush()")
    assert [row["item"] for row in shop.get("/v1/shoppers", user="offline")["reports"]] == ["item-1"]
