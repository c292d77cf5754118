"""Differentially private figures. Each customer counts in one release only."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial

import numpy as np
import polars as pl

from hushrec.arrays import Array
from hushrec.data.ids import Ids
from hushrec.data.ratings import Ratings
from hushrec.data.scale import Scale
from hushrec.privacy.bounding import RATINGS_NORM, UNIT, bounded_contributions, bounded_picks, item_totals
from hushrec.privacy.gaussian import GRID, Noise, SecureNoise, calibrate
from hushrec.privacy.ledger import Ledger
from hushrec.publication import DECIMALS, Private

RELEASE_INTERVAL = timedelta(days=31)
"""Twelve releases a year leave sqrt(12) = 3.46 times the noise of one."""
_PICKS = "picks."
"""Picks are released like ratings, under records with this prefix."""
_NOBODY = np.zeros(0, np.uint64)


def noisy_totals(ratings: Ratings, items: Ids, noise: Noise, norm: float = 1) -> pl.DataFrame:
    """One release, in grid units. Every one of `items` gets noise, and every rating must be of one of them."""
    contributions = bounded_contributions(ratings.users.codes, ratings.scale.to_standard(ratings.values), norm)
    return _noisy(contributions, ratings, items, noise)


def noisy_picks(picks: Ratings, items: Ids, noise: Noise) -> pl.DataFrame:
    return _noisy(bounded_picks(picks.users.codes), picks, items, noise)


def _noisy(contributions: Array, rows: Ratings, items: Ids, noise: Noise) -> pl.DataFrame:
    totals = noise.add(item_totals(contributions, rows.items.codes_in(items), len(items)))
    figures = dict(zip(("weight", "sum"), totals, strict=False))
    names = pl.Series(items.names, dtype=pl.String)
    return pl.DataFrame({"item": names, **figures, "variance": np.full(len(items), noise.deviation**2)})


def as_published(totals: pl.DataFrame) -> pl.DataFrame:
    return totals.with_columns((pl.selectors.integer() / GRID).round(DECIMALS), pl.col("variance").round(DECIMALS))


def unit_on(scale: Scale) -> float:
    return UNIT * scale.span / 4


def next_release(ledger: Ledger, prefix: str = "") -> date:
    last = ledger.records.get(f"{prefix}last_release")
    return date.fromisoformat(last) + RELEASE_INTERVAL if last else date.min


@dataclass(frozen=True)
class Undrawn:
    """Stands in for noise in a preview. It drops the true totals, so nothing of them can show."""

    deviation: float

    def add(self, totals: Array) -> Array:
        return np.zeros_like(totals)


@dataclass(frozen=True)
class PrivateMode:
    epsilon: float
    delta: float
    scale: Scale
    preview: bool = False

    @property
    def terms(self) -> dict[str, object]:
        return {"mode": "private", "grid": f"1/{GRID} with unit {UNIT:g}"}

    def promise(self, ledger: Ledger) -> Private:
        return Private(epsilon=ledger.records["epsilon"], delta=ledger.records["delta"], unit=unit_on(self.scale))

    def update(
        self,
        ledger: Ledger,
        ratings: Ratings,
        listed: Ids | None,
        today: date,
        picks: Ratings | None = None,
        rematched: bool = False,
    ) -> bool:
        assert listed is not None
        records, changed = ledger.records, False
        if picks is not None:
            # Whoever was counted before there were orders has no share of the norm left for them.
            records.setdefault(f"{_PICKS}customers", records.get("customers", _NOBODY))
            changed = self._release(ledger, _PICKS, noisy_picks, picks, listed, today, rematched)
        totals = partial(noisy_totals, norm=RATINGS_NORM if f"{_PICKS}customers" in records else 1)
        return self._release(ledger, "", totals, ratings, listed, today, rematched) or changed

    def _release(
        self,
        ledger: Ledger,
        prefix: str,
        totals: Callable[[Ratings, Ids, Noise], pl.DataFrame],
        rows: Ratings,
        listed: Ids,
        today: date,
        rematched: bool,
    ) -> bool:
        """Count new customers: for all listed items if a release is due, and otherwise for newly listed ones.

        Which items get fresh noise depends on the calendar and the product files, never on the customers.
        """
        records = ledger.records
        earlier = [pl.DataFrame(records[f"{prefix}items"])] if f"{prefix}items" in records else []
        scheduled, made = next_release(ledger, prefix), records.get(f"{prefix}full_releases", 0)
        # A first run shows what does not match. Once that is mended, the second release is brought forward.
        due = today >= scheduled or (rematched and made == 1)
        items = listed if due else Ids.of(set(listed) - set(earlier[0]["item"]))
        if not len(items):
            return False

        counted: Array = records.get(f"{prefix}customers", _NOBODY)
        pseudonyms = ledger.pseudonyms(rows.users.ids)
        uncounted = ~np.isin(pseudonyms, counted)
        # Whoever also has an item outside this release waits for the next, so that nothing is lost.
        uncounted[rows.users.codes[rows.items.codes_in(items) < 0]] = False
        noise = (Undrawn if self.preview else SecureNoise)(calibrate(self.epsilon, self.delta))
        release = totals(rows.take(uncounted[rows.users.codes]), items, noise)
        combined = pl.concat([*earlier, release]).group_by("item").sum().sort("item")
        records |= {
            f"{prefix}items": combined.to_dict(as_series=False),
            f"{prefix}customers": pl.Series(np.append(counted, pseudonyms[uncounted])).unique().sort().to_numpy(),
            "epsilon": max(float(self.epsilon), records.get("epsilon", 0)),
            "delta": max(float(self.delta), records.get("delta", 0)),
        }
        if due:
            records[f"{prefix}last_release"] = max(today, scheduled).isoformat()
            records[f"{prefix}full_releases"] = made + 1
        return True

    def released(self, ledger: Ledger) -> pl.DataFrame:
        return as_published(pl.DataFrame(ledger.records["items"]))

    def released_picks(self, ledger: Ledger) -> pl.DataFrame | None:
        totals = ledger.records.get(f"{_PICKS}items")
        return totals and as_published(pl.DataFrame(totals))
