"""A service for tests: a real server on loopback, on SQLite or on a PostgreSQL cluster of the test run's own."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import sqlalchemy
import uvicorn

from hushrec.web.service.app import create_app
from hushrec.web.service.options import Options
from hushrec.web.service.store import keys, trainings
from hushrec.web.service.store.database import Database
from hushrec.web.service.trainer import run_training


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


@contextmanager
def postgres_cluster():
    """Gives a function that makes an empty database, and returns its URL."""
    programs = next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None) or shutil.which("initdb")
    if programs is None:
        pytest.skip("needs PostgreSQL: install its server")
    user, port = "postgres" if os.getuid() == 0 else None, free_port()  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            line = [Path(programs).with_name(program), "-D", "data", *arguments]
            subprocess.run(line, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        def new_database():
            name, server = f"test_{secrets.token_hex(4)}", f"postgresql+psycopg://test@127.0.0.1:{port}"
            engine = sqlalchemy.create_engine(f"{server}/postgres", isolation_level="AUTOCOMMIT")
            with engine.connect() as connection:
                connection.exec_driver_sql(f"CREATE DATABASE {name}")
            engine.dispose()
            return f"{server}/{name}".replace("+psycopg", "")

        run("initdb", "--username=test", "--auth=trust", "--no-sync", "--encoding=UTF8")
        run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}")
        try:
            yield new_database
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


class Service:
    def __init__(self, url, database_url):
        self.url, self.database_url, self.database = url, database_url, Database(database_url)
        self.key = self.new_key()
        self.client = httpx.Client(base_url=url, trust_env=False, timeout=120)

    def new_key(self, role=None, seller=None):
        return keys.create_key(self.database, role, seller=seller)

    def call(self, method, path, body=None, *, key=None, status=None, **query):
        headers = {"Authorization": f"Bearer {key or self.key}"}
        response = self.client.request(method, path, json=body, params=query or None, headers=headers)
        assert response.status_code == status if status else response.is_success, response.text
        return response.json() if "json" in response.headers.get("content-type", "") and response.content else response

    def get(self, path, **options):
        return self.call("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.call("POST", path, body, **options)

    def listed(self, user, **options):
        return [row["item"] for row in self.get("/v1/recommendations", user=user, **options)["items"]]

    def token(self, user, **options):
        return self.post("/v1/tokens", {"user": user}, **options)["token"]

    def train(self, forced=False):
        """In this process, which is quicker. The server cannot take a training that is already running."""
        number = len(trainings.history(self.database)) + 1
        with self.database.write() as write:
            row = {"id": number, "status": "running", "forced": forced, "attempt": 1, "report": {}}
            write.connection.execute(
                trainings.trainings.insert().values(time=time.time(), revision=write.revision, **row)
            )
        run_training(self.database, number, 1)
        return self.get(f"/v1/trainings/{number}")

    def close(self):
        self.client.close()
        self.database.engine.dispose()


@contextmanager
def running(database_url, **options):
    with Database.opened(database_url):
        port, app = free_port(), create_app(Options(database=database_url, **{"retrain_hours": 0} | options))
    server = uvicorn.Server(uvicorn.Config(app, port=port, log_config=None, access_log=False, ws="none"))
    thread = threading.Thread(target=server.run)
    thread.start()
    wait_for(lambda: server.started)
    service = Service(f"http://127.0.0.1:{port}", database_url)
    try:
        yield service
    finally:
        service.close()
        server.should_exit = True
        thread.join()


def start_process(port, *options, log=subprocess.DEVNULL):
    """`hushrec serve` as a user runs it. Returns once it is ready."""
    process = subprocess.Popen(
        [sys.executable, "-m", "hushrec", "serve", "--port", str(port), *options], stderr=log, stdout=log
    )

    def is_ready():
        assert process.poll() is None, "the service ended"
        try:
            return httpx.get(f"http://127.0.0.1:{port}/readyz", trust_env=False, timeout=60).is_success
        except httpx.TransportError:
            return False

    wait_for(is_ready)
    return process
