"""How many customers two items share."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from hushrec.arrays import Array
from hushrec.publication import PAIRS

MOST_PARTNERS = 50
LONGEST_HISTORY = 1000
"""A customer with more items is a reseller or a shared key, and says nothing about which items go together."""
_ITEMS_AT_ONCE, _MOST_THREADS = 250, 4


def count_pairs(customers: Array, items: Array, names: pl.Series, min_count: int) -> pl.DataFrame:
    """Each item's closest partners among those with `min_count` shared customers. `items` are places in `names`."""
    from scipy import sparse

    customers = np.unique(customers, return_inverse=True)[1]
    kept = np.bincount(customers)[customers] <= LONGEST_HISTORY
    shape = (int(customers.max(initial=0)) + 1, len(names))
    picked = sparse.csr_array((np.ones(kept.sum(), np.int32), (customers[kept], items[kept])), shape)
    by_item, sizes = picked.T.tocsr(), np.bincount(items, minlength=len(names))

    def partners(first: int) -> pl.DataFrame:
        shared = by_item[first : first + _ITEMS_AT_ONCE] @ picked
        enough = np.flatnonzero(shared.data >= min_count)
        one = first + np.searchsorted(shared.indptr, enough, "right") - 1
        other, counts = shared.indices[enough], shared.data[enough]
        closest = (
            pl.DataFrame({"one": one, "other": other, "count": counts, "closeness": counts / np.sqrt(sizes[other])})
            .filter(pl.col("one") != pl.col("other"))
            .sort("one", "other")
            .filter(pl.col("closeness").rank("ordinal", descending=True).over("one") <= MOST_PARTNERS)
        )
        ends = np.sort(closest.select("one", "other").to_numpy(), axis=1)
        columns = names.gather(ends[:, 0]), names.gather(ends[:, 1]), closest["count"].cast(pl.Int64)
        return pl.DataFrame(dict(zip(PAIRS, columns, strict=True)))

    # Not the models' pool, which would load Numba for a seller. Each thread holds a product, so there are few.
    with ThreadPoolExecutor(min(pl.thread_pool_size(), _MOST_THREADS)) as pool:
        parts = list(pool.map(partners, range(0, len(names), _ITEMS_AT_ONCE)))
    return pl.concat([PAIRS.to_frame(), *parts]).unique().sort("item", "other")


def refreshed_pairs(frozen: pl.DataFrame, today: pl.DataFrame, thawed: pl.Series, min_count: int) -> pl.DataFrame:
    """A pair changes only when both of its items do, and then by at least `min_count` customers."""
    changed = (
        today.filter(pl.col("item").is_in(thawed.implode()), pl.col("other").is_in(thawed.implode()))
        .join(frozen, on=["item", "other"], how="left", suffix="_before")
        .filter(pl.col("count") - pl.col("count_before").fill_null(0) >= min_count)
        .select(PAIRS.names())
    )
    return pl.concat([frozen, changed]).unique(["item", "other"], keep="last").sort("item", "other")
