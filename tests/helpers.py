import json
from pathlib import Path

import numpy as np
import polars as pl

from hushrec.data.generated import generate
from hushrec.publication import parse_publication


def table(rows):
    """Ratings from tuples, or from text such as "a,x,1 a,y,5"."""
    if isinstance(rows, str):
        rows = [(user, item, float(rating)) for user, item, rating in (row.split(",") for row in rows.split())]
    return pl.DataFrame(rows, schema={"user": pl.String, "item": pl.String, "rating": pl.Float64}, orient="row")


def items(*names, **details):
    return pl.DataFrame({"item": list(names), **details})


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def small_world(seed=0):
    return generate(users=200, items=60, ratings=4000, seed=seed)


def two_camps(size=30):
    """Half the users love x and y and hate p and q, and half the reverse."""
    return table(
        [
            (f"u{user}", item, 5 if (item in "xy") == (user % 2 == 0) else 1)
            for user in range(2 * size)
            for item in "xypq"
        ]
    )


def document(entries, **changes):
    return {
        "format": "hushrec-publication",
        "version": 1,
        "seller": "acme",
        "scale": [1, 5],
        "privacy": {"mode": "exact", "min_count": 1},
        "items": [{"item": item, "rating": rating, "count": count} for item, rating, count in entries],
    } | changes


def publication(entries, **changes):
    return parse_publication(json.dumps(document(entries, **changes)).encode(), "test.json")


def rmse(model, test):
    estimates = model.predict(test.users, test.items)["estimate"].to_numpy()
    return float(np.sqrt(np.mean((estimates - test.values) ** 2)))


def hold_out(ratings, seed=0):
    kept = np.random.default_rng(seed).random(len(ratings)) < 0.8
    return ratings.take(kept), ratings.take(~kept)
