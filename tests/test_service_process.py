"""The service as a process: no set-up, training in the background, and being stopped or killed."""

import os
import random
import signal
import threading
import time
from itertools import count
from pathlib import Path

import httpx
from helpers import small_world
from serving import Service, free_port, start_process, wait_for

from hushrec.web.service.store import schema, trainings

KILLS = int(os.environ.get("HUSHREC_KILLS", 3))


def test_it_starts_bare_swaps_models_under_load_and_logs_nothing_personal(command):
    port, failures, models = free_port(), [], set()
    small_world().ratings.write_csv("ratings.csv")
    with Path("log").open("w") as log:
        process = start_process(port, "--workers", "2", log=log)
    try:
        service = Service(f"http://127.0.0.1:{port}", None)
        command(f"upload ratings.csv --url {service.url} --key {service.key}")
        wait_for(lambda: service.get("/v1/status")["model"])

        def ask():
            while 2 not in models and not failures:
                answer = httpx.get(
                    f"{service.url}/v1/recommendations?user=shopper-1",
                    headers={"Authorization": f"Bearer {service.key}"},
                    trust_env=False,
                    timeout=60,
                )
                models.add(answer.json()["model"]) if answer.is_success else failures.append(answer.text)

        asking = threading.Thread(target=ask, daemon=True)
        asking.start()
        command(f"upload --retrain --url {service.url} --key {service.key}")
        asking.join()
        assert (models, failures) == ({1, 2}, [])
        service.post("/v1/ratings", {"user": "shopper-1", "item": "item-unknown", "rating": 4})
        service.listed("shopper-1")
        assert "hushrec_model 2.0" in service.get("/metrics").text
        service.post("/v1/trainings")
        wait_for(lambda: trainings.find(service.database, 3).status == "running")
    finally:
        process.send_signal(signal.SIGTERM)
        process.wait(60)
    assert trainings.find(service.database, 3).status in ("queued", "kept")
    text = Path("log").read_text()
    assert not any(word in text for word in ("shopper-", "item-", service.key, "Traceback"))


def test_being_killed_loses_no_acknowledged_write(database_url):
    port, acknowledged, numbers, delays = free_port(), set(), count(), random.Random(0)
    process = start_process(port, "--database", database_url, "--retrain-hours", "0")
    try:
        service = Service(f"http://127.0.0.1:{port}", database_url)
        service.post("/v1/ratings", small_world().ratings.to_dicts())
        service.train()
        for _ in range(KILLS):
            with service.database.write() as write:  # ends the last process's lease, so that this one trains too
                write.connection.execute(schema.trainings.update().values(time=time.time() - 60))
            threading.Timer(delays.uniform(0.5, 4), process.kill).start()
            try:
                while True:
                    user = f"writer-{next(numbers)}"
                    service.post("/v1/ratings", {"user": user, "item": "item-1", "rating": 4})
                    acknowledged.add(user)
                    service.post("/v1/trainings")
            except httpx.TransportError:
                process.wait()
            process = start_process(port, "--database", database_url, "--retrain-hours", "0")
            assert len(service.listed("shopper-50")) == 10
            assert acknowledged <= {row.shopper for row in service.database.read(schema.ratings.select())}
        assert acknowledged
    finally:
        process.kill()
