"""The demo's generated marketplace, as a running service with a shop."""

from pathlib import Path

import polars as pl

from hushrec.data.catalog import read_catalog
from hushrec.data.ratings import read_true_ratings
from hushrec.market.gathering import gather_publications
from hushrec.progress import quiet, task
from hushrec.web.service.store import catalog, feedback, keys, publications, trainings
from hushrec.web.service.store.database import Database
from hushrec.web.service.trainer import run_training


def prepare_service(folder: Path) -> tuple[str, str]:
    """Load and train from the files that the demo left. Gives the database's URL and an operator's key."""
    for stale in folder.glob("service.db*"):
        stale.unlink()
    url = f"sqlite:///{folder.absolute() / 'service.db'}"
    with Database.opened(url) as database, quiet(), task("Loading the service"):
        items, ratings = read_catalog(folder / "catalog.csv"), read_true_ratings(folder / "marketplace.csv").to_frame()
        details = zip(items.items, items.details.iter_rows(named=True), strict=True)
        catalog.put_items(database, [{"item": item, "details": row, "in_stock": True} for item, row in details])
        rows = ratings.select("item", pl.col("time").cast(pl.Float64), shopper="user", value="rating")
        feedback.add_ratings(database, rows.to_dicts())
        for publication in gather_publications(folder / "publications"):
            publications.put(database, publication, publication.to_json().encode())
        trainings.request(database)
        if job := trainings.claim(database):
            run_training(database, *job)
        keys.create_key(database, keys.Role.SHOP, "demo shop")
        return url, keys.create_key(database, name="demo")
