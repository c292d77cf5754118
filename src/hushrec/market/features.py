"""From a catalogue's details to a sparse matrix of terms."""

import numpy as np
import polars as pl

from hushrec.models.rows import Rows

_LONGEST_CELL = 5000


def item_features(details: pl.DataFrame) -> Rows | None:
    """TF-IDF over the words and listed values of text columns, and over 0/1 flags. Each column weighs the same.

    Other numbers, and links, are left out: they are ids, or averages and counts that would leak held-out ratings.
    """
    by_name = details.select(sorted(details.columns))
    terms = [found for number, cells in enumerate(by_name) if (found := _terms(cells, number)) is not None]
    if not terms:
        return None
    weights = (
        pl.concat(terms)
        .with_columns(items=pl.len().over("source", "term"))
        .filter(pl.col("items") > 1)
        .select(
            "row",
            "source",
            weight=(1 + details.height / pl.col("items")).log(),
            column=pl.struct("source", "term").rank("dense") - 1,
        )
        .sort("row", "column")
    )
    rows, columns, values = (weights[name].to_numpy() for name in ("row", "column", "weight"))
    groups = rows.astype(np.int64) * details.width + weights["source"].to_numpy()
    values = values / np.sqrt(np.bincount(groups, values**2)[groups])
    return Rows.from_sorted(rows, columns, values, (details.height, int(columns.max(initial=0)) + 1))


def _terms(cells: pl.Series, source: int) -> pl.DataFrame | None:
    text = cells.str.head(_LONGEST_CELL).str.to_lowercase()
    filled = text.drop_nulls()
    if filled.is_in(["0", "1", "true", "false"]).all():
        lists: pl.Expr = pl.when(pl.col("text").is_in(["1", "true"])).then(pl.concat_list(pl.lit("yes")))
    elif 2 * filled.str.contains(r"^([\d.,e+x -]+|https?://.*)$").sum() > len(filled):
        return None
    else:
        listed = pl.col("text").str.extract_all(r"[^|,;\s][^|,;]*").list.eval(pl.element().str.strip_chars())
        lists = pl.concat_list(listed, pl.col("text").str.extract_all(r"\w{2,}"))
    frame = pl.DataFrame({"text": text}).with_row_index("row").select("row", source=pl.lit(source), term=lists)
    return frame.explode("term").drop_nulls().unique()
