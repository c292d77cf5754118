"""What every model must do."""

import io
import stat
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numba
import numpy as np
import polars as pl
import pytest
from helpers import hold_out, items, publication, rmse, small_world, table, two_camps, write
from polars.testing import assert_frame_equal

import hushrec
from hushrec.data.generated import generate
from hushrec.data.writing import write_csv
from hushrec.models import MODELS

pytestmark = pytest.mark.parametrize("name", MODELS)
WORLD = small_world()
ODD_IDS = ["9007199254740992", "9007199254740993", "0306406152", "NA", "A/B 1"]


def fit(name, ratings, **options):
    if name in ("content", "hybrid") and "items" not in options:
        known = hushrec.read_ratings(ratings, options.get("scale")).items.ids.names
        options["items"] = items(*known, tag=["sweet" if item in "xy" else "sour" for item in known])
    return hushrec.train(ratings, name, **options)


@cache
def trained(name):
    return fit(name, WORLD.ratings, items=WORLD.catalog)


def test_learns_planted_structure(name):
    world = generate(users=500, items=100, ratings=20_000, seed=1)
    train, test = hold_out(hushrec.read_ratings(world.ratings))
    assert rmse(fit(name, train, items=world.catalog), test) < 0.97 * test.values.std()


def test_integer_and_text_ids_are_the_same(name):
    model = fit(name, pl.DataFrame({"user": [7, 7, 8, 8], "item": [1, 2, 1, 3], "rating": [5, 4, 1, 2]}))
    assert_frame_equal(model.predict([7], [3]), model.predict(["7"], ["3"]))
    assert_frame_equal(model.recommend(7), model.recommend("7"))
    assert model.recommend("7")["basis"].to_list() == ["personal"]
    assert set(model.recommend("007")["basis"]) == {"popular"}


def test_odd_ids_come_back_unchanged(name):
    rows = "".join(f"u{n},{item},{n + 1}\n" for n, item in enumerate(ODD_IDS))
    fit(name, write("r.csv", "user,item,rating\n" + rows)).save("m")
    assert sorted(hushrec.load("m").recommend("nobody")["item"]) == sorted(ODD_IDS)


@pytest.mark.parametrize(
    ("rows", "scale"),
    [
        ("a,x,1 a,y,1000 b,x,1000 b,y,1", (1, 1000)),
        ("a,x,0 a,y,0 b,x,5 b,z,3", (0, 5)),
        ("a,x,0 a,y,0", (0, 5)),
        ("a,x,3", (1, 5)),
    ],
)
def test_extremes_give_finite_estimates_on_the_scale(name, rows, scale):
    model = fit(name, table(rows), scale=scale)
    estimates = model.predict([*"aaabbb??"], [*"xyzxyzx?"])["estimate"]
    assert estimates.is_between(*scale).all()
    assert model.recommend(["a", "b", "?"])["score"].is_finite().all()
    assert model.recommend(rated=table([("new", "x", scale[0])]), include_seen=True)["score"].is_finite().all()
    assert model.similar("x")["score"].is_finite().all()


@pytest.mark.parametrize(("shift", "stretch"), [(-3, 1), (0, 20)])
def test_units_do_not_matter(name, shift, stretch):
    moved = WORLD.ratings.with_columns(pl.col("rating") * stretch + shift)
    model = fit(name, moved, scale=(stretch + shift, 5 * stretch + shift), items=WORLD.catalog)
    assert model.recommend()["item"].equals(trained(name).recommend()["item"])
    pairs = WORLD.ratings["user"], WORLD.ratings["item"].reverse()
    expected = trained(name).predict(*pairs)["estimate"] * stretch + shift
    np.testing.assert_allclose(model.predict(*pairs)["estimate"], expected, atol=1e-6)


def test_row_order_does_not_matter(name):
    model = fit(name, WORLD.ratings.sample(fraction=1, shuffle=True, seed=1), items=WORLD.catalog)
    assert_frame_equal(model.recommend(), trained(name).recommend(), check_exact=True)


def test_same_model_on_any_number_of_threads(name, monkeypatch):
    world = generate(users=2500, items=400, ratings=170_000)
    ratings, files = hushrec.read_ratings(world.ratings), []
    for threads in (1, 2, 5):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        fit(name, ratings, seed=3, items=world.catalog).save("m")
        files.append(Path("m").read_bytes())
    assert files[0] == files[1] == files[2]


def test_new_shopper_is_scored_at_once(name):
    model = fit(name, two_camps())
    model.save("before")
    lists = model.recommend(rated=table("fan,x,5 fan,p,1 foe,x,1 foe,p,5"))
    assert set(lists["basis"]) == {"personal"}
    assert sorted(lists["item"]) == ["q", "q", "y", "y"]
    if name != "baseline":
        assert lists["item"].to_list() == ["y", "q", "q", "y"]
    model.save("after")
    assert Path("before").read_bytes() == Path("after").read_bytes()


def test_rated_rows_replace_what_the_model_knew(name):
    rows = table("shopper-0,item-1,5 shopper-0,item-2,1")
    known, new = (trained(name).recommend(rated=rows.with_columns(user=pl.lit(user))) for user in ("shopper-0", "new"))
    assert_frame_equal(known.drop("user"), new.drop("user"))
    mixed = trained(name).predict(["shopper-1", "shopper-0"], ["item-3", "item-3"], rated=rows)
    assert_frame_equal(mixed[0], trained(name).predict("shopper-1", "item-3"))


def test_unknown_shopper_gets_a_labelled_general_list(name):
    model = trained(name)
    lists = model.recommend(["nobody", "other"], 5)
    assert set(lists["basis"]) == {"popular"}
    assert lists["item"][:5].equals(lists["item"][5:])
    assert lists["score"].n_unique() == 5
    assert model.recommend(rated=table("new,nosuch,5"), n=5)["item"].equals(lists["item"][:5])
    assert model.predict(["nobody"], ["nothing"])["basis"].to_list() == ["mean"]
    assert "personal" not in model.predict(["nobody", "shopper-0"], ["item-0", "nothing"])["basis"]


def test_item_known_only_to_a_seller_can_be_recommended(name):
    model = fit(name, two_camps(), publications=[publication([("novel", 4.8, 200), ("x", 3.0, 20)])])
    assert model.recommend("u0").select("item", "basis").rows() == [("novel", "sellers")]
    assert "novel" in model.recommend("nobody")["item"]
    assert set(model.recommend()["user"]) == set(two_camps()["user"])
    assert set(model.recommend("acme")["basis"]) == {"popular"}


def test_excluded_item_is_absent_everywhere(name):
    model = trained(name)
    for ask in (
        lambda **filters: model.recommend("shopper-199", **filters),
        lambda **filters: model.recommend("nobody", **filters),
        lambda **filters: model.recommend(rated=table("new,item-1,5"), **filters),
        lambda **filters: model.similar("item-1", **filters),
    ):
        before = ask(n=6)["item"].to_list()
        assert ask(n=5, exclude=[before[0]])["item"].to_list() == before[1:]


def test_list_length_and_order(name):
    model = fit(name, table("a,v,4 b,w,4 b,x,4 b,y,4 b,z,4"))
    lists = model.recommend("a", 10, exclude=["w"])
    assert sorted(lists["item"]) == ["x", "y", "z"]
    assert lists["rank"].to_list() == [1, 2, 3]
    assert lists["score"].is_sorted(descending=True)
    assert_frame_equal(lists, model.recommend("a", 10, exclude=["w"]))
    assert model.recommend("b", include_seen=True).height == 5


def test_candidates(name, caplog):
    lists = trained(name).recommend("nobody", only=["item-50", "item-3", "item-3", "nosuch"])
    assert sorted(lists["item"]) == ["item-3", "item-50"]
    assert "nosuch" in caplog.text
    assert trained(name).recommend("shopper-0", only=[]).is_empty()
    assert trained(name).recommend([]).columns == ["user", "rank", "item", "score", "basis"]


def test_lists_leave_out_seen_items_and_do_not_depend_on_the_batch(name):
    lists = trained(name).recommend()
    assert lists.join(WORLD.ratings, on=["user", "item"]).is_empty()
    assert_frame_equal(lists.filter(user="shopper-77"), trained(name).recommend("shopper-77"), check_exact=True)


def test_where_and_max_per(name):
    model = trained(name)
    for ask in (
        lambda **options: model.recommend("shopper-150", **options),
        lambda **options: model.similar(["item-1", "item-2"], **options),
    ):
        everything = ask(n=100).join(WORLD.catalog, on="item", maintain_order="left")
        audio = everything.filter(pl.col("category").is_in(["audio", "toys"]))
        assert ask(n=5, where={"Category": ["AUDIO", "toys"]})["item"].equals(audio["item"][:5])
        capped = everything.filter(pl.int_range(pl.len()).over("category") < 1)
        assert ask(n=20, max_per={"category": 1})["item"].equals(capped["item"])


def test_similar(name):
    model = trained(name)
    lists = model.similar(["item-1", "item-9"], 100)
    assert lists.height == 58 and not {"item-1", "item-9"} & set(lists["item"])
    assert lists["score"].is_sorted(descending=True)
    assert set(model.similar("nosuch")["basis"]) == {"popular"}


def test_saved_model_gives_the_same_answers(name):
    model = trained(name)
    model.save("m")
    loaded, rated = hushrec.load("m"), table("new,item-1,5 new,item-7,2")
    assert stat.S_IMODE(Path("m").stat().st_mode) == 0o600
    assert_frame_equal(loaded.recommend(), model.recommend(), check_exact=True)
    assert_frame_equal(loaded.recommend(rated=rated), model.recommend(rated=rated))
    assert_frame_equal(
        loaded.similar("item-4", where={"category": "toys"}), model.similar("item-4", where={"category": "toys"})
    )


def test_text_stays_text(name):
    nasty = ["=1+1", "<b>x</b>", "'=x", "-2", "@a"]
    stream = io.BytesIO()
    write_csv([fit(name, table([("a", item, 3) for item in nasty])).recommend("b")], stream)
    assert b",=" not in stream.getvalue() and b",@" not in stream.getvalue()
    assert hushrec.read_ratings(write("out.csv", stream.getvalue()), columns="rating=rank").items.ids.names == sorted(
        nasty
    )


def test_threads_can_share_a_model(name):
    model, expected = trained(name), trained(name).recommend()
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: model.recommend().equals(expected), range(8)))


def test_learns_from_reports(name):
    world = generate(users=500, items=100, ratings=30_000, seed=2)
    train, test = hold_out(hushrec.read_ratings(world.ratings))
    reports = hushrec.perturb(train, 3)
    assert rmse(fit(name, reports, items=world.catalog), test) < test.values.std()
