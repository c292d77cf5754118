"""Files that released versions wrote, from generated data. Every later release must open them, whole."""

import json
import shutil
from datetime import date
from pathlib import Path

import pytest
from serving import running

import hushrec
from hushrec.seller import publishing

STORED = Path(__file__).with_name("stored") / "0.1.0"
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.fixture(autouse=True)
def copies(scratch):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)


@pytest.mark.parametrize("name", ["auto", "svd", "knn"])
def test_models_give_the_same_lists(name):
    model = hushrec.load(f"{name}.hushrec")
    lists = model.recommend("shopper-1", 3, where={"category": ["garden", "toys", "audio"]})
    assert dict(lists["item", "score"].rows()) == pytest.approx(EXPECTED[name], rel=1e-4)
    assert len(model.recommend(rated="ratings.csv"))


@pytest.mark.parametrize("mode", ["private", "exact"])
def test_a_sellers_ledger_gives_its_publication_again(mode, monkeypatch):
    monkeypatch.setattr(publishing, "today", lambda: date.fromisoformat(EXPECTED["day"]))
    stored, options = hushrec.read_publication(f"{mode}.json"), {"exact": mode == "exact", "pairs": mode == "exact"}
    again = hushrec.publish(
        "ratings.csv", mode, events="ratings.csv", catalog="catalog.csv", ledger=f"{mode}.ledger", **options
    )
    assert again.to_json() == stored.to_json()


def test_reports_and_publications_train_and_reports_are_not_redrawn():
    assert hushrec.perturb("ratings.csv", 5, ledger="reports.ledger").equals(
        hushrec.read_ratings("reports.csv").to_frame()
    )
    summary = hushrec.train("reports.csv", publications=["private.json", "exact.json", "public.json"]).state.summary
    assert [name.partition(":")[0] for name in sorted(summary.reports)] == ["laplace1", "rr1"]
    assert len(summary.sellers) == 3


def test_the_services_database_keeps_its_keys_data_and_model():
    with running(f"sqlite:///{Path('service.db').absolute()}") as service:
        assert service.listed("shopper-1", key=EXPECTED["key"]) == EXPECTED["served"]
        assert service.get("/v1/status")["data"] == EXPECTED["data"]
        assert service.train()["status"] == "kept"
