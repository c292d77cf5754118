"""Exact figures, under a minimum count. They carry no formal guarantee."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from hushrec.data.ids import Ids
from hushrec.data.ratings import Ratings
from hushrec.errors import HushrecError, quote
from hushrec.privacy.ledger import Ledger
from hushrec.publication import DECIMALS, PAIRS, PICKED, RANKED, Exact
from hushrec.seller.pairs import count_pairs, refreshed_pairs
from hushrec.seller.rankings import Ranking, ranking_name

DEFAULT_MIN_COUNT = 5
_PICKS = "picks."
"""Picks are frozen like ratings, under records with this prefix."""


@dataclass(frozen=True)
class ExactMode:
    min_count: int
    ranking: Ranking
    pairs: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.min_count, int | np.integer) or self.min_count < 1:
            raise HushrecError(f"--min-count must be a whole number from 1 up, not {quote(self.min_count)}.")

    @property
    def terms(self) -> dict[str, object]:
        return {"mode": "exact", "minimum count": int(self.min_count), "ranking system": ranking_name(self.ranking)}

    def promise(self, ledger: Ledger | None = None) -> Exact:
        return Exact(min_count=int(self.min_count), ranking=ranking_name(self.ranking))

    def figures(self, ratings: Ratings) -> pl.DataFrame:
        """Today's figures for the items that enough people rated."""
        if not len(ratings):
            return RANKED.to_frame()
        scale, scores = ratings.scale, np.asarray(self.ranking.rank(ratings), np.float64)
        slack = scale.span * 1e-9
        if (
            scores.shape != (len(ratings.items.ids),)
            or not (np.abs(scores - np.clip(scores, *scale.bounds)) <= slack).all()
        ):
            raise HushrecError(f"{type(self.ranking).__name__}.rank must give each item one score from {scale}.")
        columns = (
            ratings.items.ids.names,
            np.clip(scores.round(DECIMALS), *scale.bounds),
            np.bincount(ratings.items.codes),
        )
        return pl.DataFrame(dict(zip(RANKED, columns, strict=True)), schema=RANKED).filter(
            pl.col("count") >= self.min_count
        )

    def pick_counts(self, picks: Ratings) -> pl.DataFrame:
        counts = {"item": picks.items.ids.names, "count": np.bincount(picks.items.codes)}
        return pl.DataFrame(counts, schema=PICKED).filter(pl.col("count") >= self.min_count)

    def update(
        self,
        ledger: Ledger,
        ratings: Ratings,
        listed: Ids | None,
        today: date,
        picks: Ratings | None = None,
        rematched: bool = False,
    ) -> bool:
        records = ledger.records
        thawed = {"": self._thaw(ledger, "", ratings, self.figures, RANKED, rematched and len(ratings) > 0)}
        if picks is not None:
            thawed[_PICKS] = self._thaw(ledger, _PICKS, picks, self.pick_counts, PICKED, rematched and len(picks) > 0)
        prefix, starting = _PICKS if f"{_PICKS}items" in records else "", "pairs" not in records
        if not self.pairs or not (starting or len(thawed.get(prefix, ()))) or f"{prefix}items" not in records:
            return any(map(len, thawed.values()))
        # From those counted, not from today's rows, or a pair could show a newcomer whom its items still hide.
        names = pl.Series(records[f"{prefix}items"]["item"], dtype=pl.String)
        pairs = count_pairs(records[f"{prefix}customers"], records[f"{prefix}customer_items"], names, self.min_count)
        if not starting:
            pairs = refreshed_pairs(self.released_pairs(ledger), pairs, thawed[prefix], self.min_count)
        records["pairs"] = pairs.to_dict(as_series=False)
        return True

    def _thaw(
        self,
        ledger: Ledger,
        prefix: str,
        rows: Ratings,
        figures: Callable[[Ratings], pl.DataFrame],
        schema: pl.Schema,
        rematched: bool,
    ) -> pl.Series:
        """Refresh the items that have `min_count` people who were never counted for them, and return them."""
        records = ledger.records
        frozen = pl.DataFrame(records.get(f"{prefix}items"), schema=schema)
        counted = pl.DataFrame(
            {
                "customer": records.get(f"{prefix}customers", np.zeros(0, np.uint64)),
                "item": frozen["item"].gather(records.get(f"{prefix}customer_items", np.zeros(0, np.uint32))),
            }
        )
        today = pl.DataFrame(
            {"customer": ledger.pseudonyms(rows.users.ids)[rows.users.codes], "item": rows.items.text()}
        )
        uncounted, lost = (
            one.join(other, on=["customer", "item"], how="anti") for one, other in ((today, counted), (counted, today))
        )
        # Whoever seems to have moved from another item is no newcomer: the two figures could be subtracted.
        arrivals = uncounted.join(lost, on="customer", how="anti") if self.min_count > 1 else uncounted
        due = arrivals.filter(pl.len().over("item") >= self.min_count)["item"].unique()
        gone = frozen.filter(~pl.col("item").is_in(rows.items.ids.names))
        if rematched:
            records[f"{prefix}withdrawn"] = gone["item"].to_list()
        if due.is_empty() and gone.is_empty():
            return due
        current = figures(rows)
        renamed = current.join(gone, on=schema.names()[1:], how="semi").join(frozen, on="item", how="anti")
        due = pl.concat([due, renamed["item"]]).unique()
        if due.is_empty():
            return due
        thawed = pl.col("item").is_in(due.implode())
        records[f"{prefix}withdrawn"] = sorted(set(records.get(f"{prefix}withdrawn", ())) - set(due))
        items = pl.concat([frozen.filter(~thawed), current.filter(thawed)]).sort("item")
        counted = pl.concat([counted, uncounted.filter(thawed)])
        records |= {
            f"{prefix}items": items.to_dict(as_series=False),
            f"{prefix}customers": counted["customer"].to_numpy(),
            f"{prefix}customer_items": counted["item"].cast(pl.Enum(items["item"])).to_physical().to_numpy(),
        }
        return due

    def released_picks(self, ledger: Ledger) -> pl.DataFrame | None:
        return _current(ledger, _PICKS, PICKED) if f"{_PICKS}items" in ledger.records else None

    def released(self, ledger: Ledger) -> pl.DataFrame:
        return _current(ledger, "", RANKED)

    def released_pairs(self, ledger: Ledger) -> pl.DataFrame:
        return pl.DataFrame(ledger.records.get("pairs"), schema=PAIRS)


def _current(ledger: Ledger, prefix: str, schema: pl.Schema) -> pl.DataFrame:
    """Without the items that changed matches have left with no product."""
    frozen = pl.DataFrame(ledger.records.get(f"{prefix}items"), schema=schema)
    return frozen.filter(~pl.col("item").is_in(ledger.records.get(f"{prefix}withdrawn", [])))
