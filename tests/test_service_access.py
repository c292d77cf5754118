"""Who may do what, the limits, and whatever else a client may send."""

import subprocess
import sys
import time

import pytest
from helpers import document, small_world
from serving import running

import hushrec
from hushrec.web.service import access
from hushrec.web.service.store import keys

ROW = {"user": "me", "item": "item-1"}
ROUTES = {
    "GET /v1/recommendations?user=me": ("shop shopper", None),
    "POST /v1/recommendations": ("shop shopper", {"user": "me"}),
    "GET /v1/estimates?user=me&item=item-1": ("shop shopper", None),
    "GET /v1/similar?item=item-1": ("shop shopper", None),
    "GET /v1/device-model": ("shop shopper", None),
    "GET /v1/mechanism": ("shop shopper", None),
    "GET /v1/out-of-stock": ("shop shopper", None),
    "POST /v1/ratings": ("shop shopper", ROW | {"rating": 5}),
    "POST /v1/events": ("shop shopper", ROW),
    "POST /v1/reports": ("shop shopper", ROW | {"report": 5, "mechanism": "rr1:e=5:s=1..5/1"}),
    "GET /v1/shoppers?user=me": ("shop shopper", None),
    "DELETE /v1/shoppers?user=me": ("shop shopper", None),
    "POST /v1/items": ("shop", {"item": "x"}),
    "GET /v1/items": ("shop", None),
    "POST /v1/tokens": ("shop", {"user": "me"}),
    "POST /v1/publications": ("seller", document([("item-1", 4, 9)])),
    "GET /v1/publications": ("seller", None),
    "DELETE /v1/publications?seller=acme": ("seller", None),
    "GET /v1/whoami": ("shop shopper seller monitor", None),
    "GET /metrics": ("monitor", None),
    "GET /v1/status": ("monitor", None),
    "GET /v1/status.html": ("monitor", None),
    "GET /v1/trainings/1": ("monitor", None),
    "POST /v1/rollback?model=1": ("", None),
    "POST /v1/trainings": ("", None),
}


@pytest.fixture
def trained(tmp_path):
    with running(f"sqlite:///{tmp_path / 'service.db'}") as service:
        hushrec.upload(small_world().ratings, items=small_world().catalog, url=service.url, key=service.key)
        service.train()
        yield service


def test_every_route_with_every_role(trained):
    paths = trained.client.get("/openapi.json").json()["paths"]
    described = {f"{method.upper()} {path}".replace("{number}", "1") for path in paths for method in paths[path]}
    assert described == {route.partition("?")[0] for route in ROUTES} | {"GET /healthz", "GET /readyz"}
    callers = {role: trained.new_key(role) for role in ("operator", "shop", "monitor")}
    callers |= {"seller": trained.new_key(seller="acme"), "shopper": trained.token("me")}
    others = {"seller": trained.new_key(seller="bolt"), "shopper": trained.token("you")}
    for route, (roles, body) in ROUTES.items():
        method, path = route.split()
        assert trained.client.request(method, path, json=body).status_code == 401
        trained.call(method, path, body, key="hush_wrong", status=401)
        for role, key in callers.items():
            trained.call(method, path, body, key=key, status=None if role in ["operator", *roles.split()] else 403)
        if "=me" in path or "acme" in path or {"user", "seller"} & set(body or ()):
            for key in others.values():
                trained.call(method, path, body, key=key, status=403)


def test_keys_are_hashed_and_revoking_one_ends_its_tokens(trained, command):
    option = f"--database {trained.database_url}"
    key = command(f"keys create --role shop --name front {option}").out.strip()
    token = trained.token("me", key=key)
    assert key.rpartition("_")[2] not in repr(keys.list_keys(trained.database))
    (line,) = [line for line in command(f"keys list {option}").out.splitlines() if "front" in line]
    trained.listed("me", key=token)
    command(f"keys revoke {line.partition(',')[0]} {option}")
    time.sleep(0.05)
    for ended in (key, token):
        trained.get("/v1/recommendations", user="me", key=ended, status=401)


def test_a_token_expires_and_cannot_be_edited(trained, monkeypatch):
    mine, yours = trained.token("me"), trained.token("you")
    trained.get("/v1/whoami", key=f"{yours.rpartition('.')[0]}.{mine.rpartition('.')[2]}", status=401)
    monkeypatch.setattr(
        access, "time", type("Later", (), {"monotonic": time.monotonic, "time": lambda: time.time() + 901})
    )
    trained.get("/v1/whoami", key=mine, status=401)


def test_limits_on_rate_and_size(tmp_path, monkeypatch):
    monkeypatch.setattr(access, "time", type("Stopped", (), {"monotonic": lambda: 0, "time": time.time}))
    with running(f"sqlite:///{tmp_path / 'service.db'}", rate_limit=5) as service:
        headers = {"Authorization": f"Bearer {service.token('me')}", "Content-Type": "application/json"}
        bodies = (
            b" " * 300_000,
            iter([b" " * 100_000] * 3),
            b"[" * 100_000,
            b'{"user":"\\ud800","item":"x","rating":NaN}',
        )
        statuses = [service.client.post("/v1/ratings", content=body, headers=headers).status_code for body in bodies]
        assert statuses == [413, 413, 400, 422]
        assert [service.client.get("/v1/whoami", headers=headers).status_code for _ in range(2)] == [200, 429]
        service.get("/v1/whoami")


def test_schemathesis_finds_no_server_error(service):
    hushrec.upload(small_world().ratings, items=small_world().catalog, url=service.url, key=service.key)
    service.train()
    line = f"run {service.url}/openapi.json --checks not_a_server_error --max-examples 10 --seed 1"
    options = [
        "--phases",
        "coverage,fuzzing",
        "--header",
        f"Authorization: Bearer {service.key}",
        "--exclude-path",
        "/v1/trainings",
    ]
    result = subprocess.run(
        [sys.executable, "-m", "schemathesis.cli", *line.split(), *options], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout
    assert "hushrec_request_seconds_count" in (metrics := service.get("/metrics").text)
    assert 'status="5' not in metrics


def test_a_token_cannot_read_a_strangers_basket_or_invent_an_item(trained):
    trained.post("/v1/ratings", [{"user": "alone", "item": item, "rating": 5} for item in ("rare-a", "rare-b")])
    trained.train()
    token = trained.token("me")
    assert trained.get("/v1/similar", item="rare-a")["items"][0]["item"] == "rare-b"
    assert {row["basis"] for row in trained.get("/v1/similar", item="rare-a", key=token)["items"]} == {"popular"}
    trained.post("/v1/ratings", {"user": "me", "item": "rare-a", "rating": 5}, key=token)
    assert "rare-b" not in trained.listed("me", n=99, key=token) + trained.listed("me", n=999, key=token)
    trained.post("/v1/ratings", {"user": "me", "item": "call 555", "rating": 5}, key=token, status=422)
