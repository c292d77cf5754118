"""What the two studies' reports share."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl


def over_folds(rows: Iterable[Mapping[str, Any]]) -> pl.DataFrame:
    """From a `value` per fold to its mean and deviation. A model that diverged in any fold has neither."""
    frame = pl.DataFrame(list(rows), infer_schema_length=None).cast({"value": pl.Float64})
    complete = pl.col("value").null_count() == 0
    return frame.group_by(pl.exclude("value"), maintain_order=True).agg(
        mean=pl.when(complete).then(pl.col("value").mean()), deviation=pl.when(complete).then(pl.col("value").std())
    )


def cell() -> pl.Expr:
    """A figure with its deviation, and the published one in brackets."""

    def digits(column: str, pattern: str) -> pl.Expr:
        return pl.col(column).map_elements(pattern.format, pl.String)

    parts = (
        digits("mean", "{:.4f}").fill_null("diverged"),
        digits("deviation", " ± {:.3f}"),
        digits("published", " [{:.4f}]"),
    )
    return pl.concat_str(parts, ignore_nulls=True).alias("cell")


def judged(holds: bool, claim: str, evidence: str) -> str:
    return f"{'Holds' if holds else 'Does not hold'}: {claim}. {evidence}"
