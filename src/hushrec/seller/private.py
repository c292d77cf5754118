"""Differentially private figures. Each customer counts in one release only."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

from hushrec.arrays import Array
from hushrec.data.ids import Ids
from hushrec.data.ratings import Ratings
from hushrec.data.scale import Scale
from hushrec.privacy.bounding import UNIT, bounded_contributions, item_totals
from hushrec.privacy.gaussian import GRID, Noise, SecureNoise, calibrate
from hushrec.privacy.ledger import Ledger
from hushrec.publication import DECIMALS, Private

RELEASE_INTERVAL = timedelta(days=31)
"""Twelve releases a year leave sqrt(12) = 3.46 times the noise of one."""
_TOTALS = pl.Schema({"item": pl.String(), "weight": pl.Int64(), "sum": pl.Int64(), "variance": pl.Float64()})


def noisy_totals(ratings: Ratings, items: Ids, noise: Noise) -> pl.DataFrame:
    """One release, in grid units. Every one of `items` gets noise, and every rating must be of one of them."""
    contributions = bounded_contributions(ratings.users.codes, ratings.scale.to_standard(ratings.values))
    weights, sums = noise.add(item_totals(contributions, ratings.items.codes_in(items), len(items)))
    variances = np.full(len(items), noise.deviation**2)
    return pl.DataFrame({"item": items.names, "weight": weights, "sum": sums, "variance": variances}, schema=_TOTALS)


def as_published(totals: pl.DataFrame) -> pl.DataFrame:
    return totals.with_columns((pl.col("weight", "sum") / GRID).round(DECIMALS), pl.col("variance").round(DECIMALS))


def unit_on(scale: Scale) -> float:
    return UNIT * scale.span / 4


def next_release(ledger: Ledger) -> date:
    last = ledger.records.get("last_release")
    return date.fromisoformat(last) + RELEASE_INTERVAL if last else date.min


@dataclass(frozen=True)
class PrivateMode:
    epsilon: float
    delta: float
    scale: Scale

    @property
    def terms(self) -> dict[str, object]:
        return {"mode": "private", "grid": f"1/{GRID} with unit {UNIT:g}"}

    def promise(self, ledger: Ledger) -> Private:
        return Private(epsilon=ledger.records["epsilon"], delta=ledger.records["delta"], unit=unit_on(self.scale))

    def update(self, ledger: Ledger, ratings: Ratings, listed: Ids | None, today: date) -> bool:
        """Count new customers: for all listed items if a release is due, and otherwise for newly listed ones.

        Which items get fresh noise depends on the calendar and the public catalogue, never on the ratings.
        """
        assert listed is not None
        records = ledger.records
        earlier = pl.DataFrame(records.get("items"), schema=_TOTALS)
        due = today >= next_release(ledger)
        items = listed if due else Ids.of(set(listed) - set(earlier["item"]))
        if not len(items):
            return False

        counted: Array = records.get("customers", np.zeros(0, np.uint64))
        uncounted = ~np.isin(ledger.pseudonyms(ratings.users.ids), counted)
        # Whoever also rated an item outside this release waits for the next, so that no rating is lost.
        uncounted[ratings.users.codes[ratings.items.codes_in(items) < 0]] = False
        fresh = ratings.take(uncounted[ratings.users.codes])
        release = noisy_totals(fresh, items, SecureNoise(calibrate(self.epsilon, self.delta)))
        records |= {
            "items": pl.concat([earlier, release]).group_by("item").sum().sort("item").to_dict(as_series=False),
            "customers": np.union1d(counted, ledger.pseudonyms(fresh.users.ids)),
            "epsilon": max(float(self.epsilon), records.get("epsilon", 0)),
            "delta": max(float(self.delta), records.get("delta", 0)),
            "last_release": today.isoformat() if due else records["last_release"],
        }
        return True

    def released(self, ledger: Ledger) -> pl.DataFrame:
        return as_published(pl.DataFrame(ledger.records["items"], schema=_TOTALS))
