import logging
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright
from serving import postgres_cluster, running

from hushrec.cli import main

DATA = os.environ.get("HUSHREC_DATA")
if DATA:
    DATA = os.environ["HUSHREC_DATA"] = str(Path(DATA).resolve())

settings.register_profile(
    "quick", derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Every test works in its own folder, with its own ledgers."""
    monkeypatch.setenv("HUSHREC_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def default_logging():
    yield
    log = logging.getLogger("hushrec")
    log.handlers = []
    log.setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def public_data():
    folder = DATA
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the public data sets: set HUSHREC_DATA to their folder")
    return Path(folder)


@dataclass
class Run:
    failed: bool
    out: str
    err: str


@pytest.fixture
def command(monkeypatch, capfd):
    """Run the command line in this process. Anything that would print a traceback fails the test."""

    def run(line, *more, fails=False):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["hushrec", *line.split(), *map(str, more)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capfd.readouterr()
        result = Run(bool(stop.value.code), out, err + (stop.value.code if isinstance(stop.value.code, str) else ""))
        assert result.failed == fails, result.err
        return result

    return run


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("needs a browser: install Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def browser_page(browser):
    """A page on which any script error fails the test."""
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


@pytest.fixture(scope="session")
def new_postgres_database():
    with postgres_cluster() as new_database:
        yield new_database


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'service.db'}"
    return request.getfixturevalue("new_postgres_database")()


@pytest.fixture
def service(database_url):
    with running(database_url) as started:
        yield started
