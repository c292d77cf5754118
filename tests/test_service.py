"""The service's data and answers, on both databases."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sqlalchemy
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from helpers import document, small_world, table, two_camps, write
from serving import running, wait_for

import hushrec
from hushrec import HushrecError
from hushrec.data.generated import generate
from hushrec.data.scale import Scale
from hushrec.web.service.store import schema, trainings
from hushrec.web.service.store.database import Database

WORLD = small_world()


def load_world(service):
    hushrec.upload(WORLD.ratings, items=WORLD.catalog, url=service.url, key=service.key)
    assert service.train()["status"] == "kept"


def test_migrations_give_todays_tables_and_refuse_later_ones(database_url):
    with Database.opened(database_url) as database, database.engine.begin() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(HushrecError, match="later release"), Database.opened(database_url):
        pass


def test_writes_are_safe_to_repeat(service):
    pair, report = {"user": 7, "item": "A/B 1"}, {"user": "7", "item": "y", "mechanism": "rr1:e=1:s=1..5/1"}
    for _ in range(2):
        service.post("/v1/ratings", [pair | {"rating": 5, "time": "2024-02-01"}, pair | {"rating": 1, "time": 1.7e9}])
        service.post("/v1/events", [pair | {"type": "cart"}, pair | {"type": "view"}, pair | {"type": "impression"}])
        service.post("/v1/reports", [report | {"report": 2}, report | {"report": 4}, report | pair | {"report": 3}])
        assert service.get("/v1/shoppers", user="7") == {
            "user": "7",
            "ratings": [{"item": "A/B 1", "rating": 5, "time": "2024-02-01T00:00:00Z"}],
            "reports": [{"item": "y", "report": 2, "mechanism": report["mechanism"]}],
            "events": [{"item": "A/B 1", "type": "cart"}],
        }


def test_bad_rows_store_nothing(service):
    good = {"user": "a", "item": "x", "rating": 3}
    for bad, cause in [
        ({"rating": 4711}, "scale 1 to 5"),
        ({"user": " "}, "user"),
        ({"item": "\0"}, "item"),
        ({"stars": 1}, "stars"),
    ]:
        assert cause in service.post("/v1/ratings", [good, good | bad], status=422)["detail"]
    for mechanism, report in [("rr1:e=1:s=1..5/1", 2.5), ("rr1:e=1:s=0..4/1", 2), ("other", 2)]:
        service.post("/v1/reports", {"user": "a", "item": "x", "report": report, "mechanism": mechanism}, status=422)
    assert service.get("/v1/status")["data"]["shoppers"] == 0
    assert "no model yet" in service.get("/v1/recommendations", user="a", status=409)["detail"]


def test_answers_are_the_librarys(service):
    load_world(service)
    model = hushrec.train(WORLD.ratings, items=WORLD.catalog)

    def same(answer, frame):
        frame = frame.drop("user", strict=False)
        assert [pytest.approx(row, abs=1e-7) for row in answer["items"]] == frame.to_dicts()

    users = ["stranger", *model.users[:20]]
    with ThreadPoolExecutor(8) as pool:
        for user, answer in zip(
            users, pool.map(lambda user: service.get("/v1/recommendations", user=user), users), strict=True
        ):
            same(answer, model.recommend(user))
            assert answer == service.get("/v1/recommendations", user=user, explain=False)
    options = {"exclude": ["item-1"], "include_seen": True, "explain": True, "n": 5}
    same(
        service.get(
            "/v1/recommendations",
            user="shopper-1",
            where=["category=garden", "category=toys"],
            max_per="category=2",
            **options,
        ),
        model.recommend("shopper-1", where={"category": ["garden", "toys"]}, max_per={"category": 2}, **options),
    )
    same(service.get("/v1/similar", item=["item-1", "item-2"]), model.similar(["item-1", "item-2"]))
    pairs = ["item-1", "nosuch"]
    same(
        service.get("/v1/estimates", user="shopper-1", item=pairs, intervals=True),
        model.predict("shopper-1", pairs, intervals=True),
    )
    body = {"user": "new", "rated": [{"item": "item-3", "rating": 5}]}
    same(service.post("/v1/recommendations", body), model.recommend(rated=table("new,item-3,5")))
    assert service.get("/v1/recommendations", user="a", only=["item-3", "nosuch"])["unknown_items"] == ["nosuch"]
    assert service.post("/v1/recommendations", {"user": "a", "only": []})["items"] == []


def test_a_write_to_one_worker_changes_the_next_list_of_another(service):
    odd = ["9007199254740993", "0306406152", "NA", "A/B 1"]
    service.post("/v1/ratings", two_camps().with_columns(pl.col("item").replace([*"xypq"], odd)).to_dicts())
    service.train()
    x, y, p, q = odd
    with running(service.database_url) as other:
        for liked, disliked, order in ((x, p, [y, q]), (p, x, [q, y])):
            service.post(
                "/v1/ratings", [{"user": "é &+", "item": item, "rating": r} for item, r in ((liked, 5), (disliked, 1))]
            )
            assert other.listed("é &+") == order
        service.post("/v1/events", {"user": "é &+", "item": q})
        assert other.listed("é &+") == [y]
        service.post("/v1/reports", {"user": "shy", "item": x, "report": 5, "mechanism": "rr1:e=1:s=1..5/1"})
        assert x not in other.listed("shy")
        for in_stock in (False, True):
            service.post("/v1/items", {"item": y, "in_stock": in_stock})
            similar = [row["item"] for row in other.get("/v1/similar", item=x)["items"]]
            for names in (
                other.listed("é &+"),
                other.listed("stranger"),
                other.listed("u0", include_seen=True),
                similar,
            ):
                assert (y in names) == in_stock
        service.post("/v1/items", {"item": p, "details": {"colour": ["red", "blue"]}})
        assert other.listed("stranger", where="colour=red") == [p]


def test_erasure_reaches_the_store_the_answers_and_every_model(service):
    gone = "shopper-to-forget"
    service.post("/v1/ratings", [{"user": gone, "item": f"item-{n}", "rating": 5} for n in range(5)])
    service.post("/v1/events", {"user": gone, "item": "item-9"})
    load_world(service)
    service.train()
    assert service.listed(gone) != service.listed("stranger")
    service.call("DELETE", "/v1/shoppers", user=gone)
    assert service.get("/v1/shoppers", user=gone) == {"user": gone, "ratings": [], "reports": [], "events": []}
    service.post("/v1/rollback")
    assert service.listed(gone) == service.listed("stranger")
    assert service.get("/v1/status")["erasure_pending"]
    service.train()
    service.post("/v1/rollback", status=409)
    stored = [row for table in schema.metadata.tables.values() for row in service.database.read(table.select())]
    assert gone not in repr([tuple(row) for row in stored])
    assert not any(gone.encode() in file.read_bytes() for file in Path().glob("service.db*"))


def test_erasing_the_last_shopper_leaves_no_model(service):
    service.post("/v1/ratings", {"user": "a", "item": "x", "rating": 5})
    service.train()
    service.call("DELETE", "/v1/shoppers", user="a")
    assert service.train()["status"] == "failed"
    assert service.database.read(schema.model_pieces.select()) == []


def test_a_worse_model_is_rejected_and_old_ones_can_come_back(service):
    world = generate(600, 60, 12_000, noise=0.2).ratings.drop("time")
    good = np.arange(len(world)) % 4 == 0
    service.post("/v1/ratings", world.filter(good).to_dicts())
    assert [service.train()["status"] for _ in range(4)] == ["kept"] * 4
    assert service.post("/v1/rollback") == {"model": 3}
    assert service.get("/v1/recommendations", user="a")["model"] == 3
    service.post("/v1/rollback", model=1, status=409)
    service.post("/v1/ratings", world.filter(~good).to_dicts())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hushrec.web.service.checking.Auto", lambda: hushrec.models.SVD(epochs=1, initial_deviation=1))
        verdict = service.train()
        assert verdict["status"] == "rejected"
        assert "current model" in verdict["objections"][-1]
        assert service.get("/v1/recommendations", user="a")["model"] == 3
        assert service.train(forced=True)["status"] == "kept"


def test_one_training_runs_at_a_time_and_a_dead_one_is_taken_over(database_url, monkeypatch):
    with Database.opened(database_url) as database:
        assert trainings.request(database) == trainings.request(database) == 1
        with ThreadPoolExecutor(4) as pool:
            assert [job for job in pool.map(trainings.claim, [database] * 4) if job] == [(1, 1)]
        monkeypatch.setattr(trainings, "LEASE_SECONDS", 0)
        assert trainings.claim(database) == (1, 2)
        trainings.finish(database, 1, 1, trainings.Status.KEPT, {}, {"model": b"from the first attempt"})
        assert database.state().model is None


def test_a_seller_uploads_and_withdraws_its_own_publication(service, command):
    load_world(service)
    key = service.new_key(seller="Acme")

    def release(number, seller="acme"):
        privacy = {"mode": "exact", "min_count": 1, "ledger": "l", "release": number}
        return write("a.json", json.dumps(document([("fresh", 4.8, 200)], privacy=privacy, seller=seller)))

    line = f"upload --url {service.url} --key {key}"
    service.post("/v1/publications", document([], seller="bolt"))
    command(line, release(2))
    assert "later release" in command(line, release(1), fails=True).err
    assert "another seller" in command(line, release(3, "bolt"), fails=True).err
    assert "nothing was sent" in command(line, write("r.csv", "user,item,rating\na,x,1"), fails=True).err
    assert [row["seller"] for row in service.get("/v1/publications", key=key)] == ["acme"]
    service.call("DELETE", "/v1/publications", seller="bolt", key=key, status=403)
    service.train()
    assert "fresh" in service.listed("shopper-1", n=100)
    service.call("DELETE", "/v1/publications", seller="acme", key=key)
    service.train()
    assert "fresh" not in service.listed("shopper-1", n=100)


def test_the_scale_is_fixed_by_the_first_data(service):
    service.post("/v1/ratings", {"user": "a", "item": "x", "rating": 5})
    with pytest.raises(HushrecError, match="scale 1 to 5"):
        service.database.declare_scale(Scale.of((0, 10)))


def test_an_update_keeps_the_details_and_stock_that_it_leaves_out(service):
    service.post("/v1/items", {"item": "x", "in_stock": False, "details": {"brand": "Acme", "colour": "red"}})
    hushrec.upload(items=write("i.csv", "item,in_stock,price,colour\nx,,9,"), url=service.url, key=service.key)
    assert service.get("/v1/items") == [{"item": "x", "in_stock": False, "details": {"brand": "Acme", "price": "9"}}]


def test_a_stalled_postgresql_gets_503_and_leaves_the_process_healthy(new_postgres_database):
    with running(new_postgres_database()) as service:
        others = (
            "SELECT pid FROM pg_stat_activity WHERE query LIKE 'SELECT data_revision%' AND datname = current_database()"
        )
        (backend,) = wait_for(lambda: service.database.read(sqlalchemy.text(others)))
        os.kill(backend.pid, signal.SIGSTOP)
        try:
            assert service.client.get("/readyz").status_code == 503
            assert service.client.get("/healthz").is_success
            wait_for(lambda: service.client.get("/readyz").is_success)
        finally:
            os.kill(backend.pid, signal.SIGCONT)
