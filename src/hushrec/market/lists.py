"""From scores to filtered, sorted lists."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hushrec.arrays import UNKNOWN, Array, Codes, Floats
from hushrec.errors import HushrecError, quote
from hushrec.market.filters import Filter, apply_caps
from hushrec.models.simd import padded
from hushrec.models.threads import run_all
from hushrec.models.top import select_top

_FEWEST_ROWS = 32


@dataclass(frozen=True)
class Seen:
    """The items to leave out, per row of a sparse matrix."""

    starts: Array
    items: Codes


def check_length(n: int) -> None:
    if not isinstance(n, int | np.integer) or n < 1:
        raise HushrecError(f"The length of a list (-n) must be a whole number from 1 up, not {quote(n)}.")


def top_items(
    score: Callable[[Codes], Floats], rows: Codes, seen: Seen | None, n: int, allowed: Filter, at_once: int = 0
) -> tuple[Codes, Floats]:
    """The best `n` items for each row and their scores. A short list ends in UNKNOWN."""
    n = min(n, allowed.count)
    items, scores = np.full((len(rows), n), UNKNOWN, np.int32), np.zeros((len(rows), n), np.float32)
    seen_rows = rows if seen else np.full(len(rows), UNKNOWN, np.int32)
    seen = seen or Seen(np.zeros(1, np.int64), np.zeros(0, np.int32))
    size = max(_FEWEST_ROWS, at_once // len(allowed.allowed) // 4 * 4)

    def fill(first: int) -> None:
        part = slice(first, first + size)
        block = (score(rows[part]), seen_rows[part], seen.starts, seen.items, allowed.barred)
        if not len(allowed.caps):
            select_top(*block, items[part], scores[part])
            return
        # Caps may pass over many of the best items, so look ever deeper until every list is full.
        depth = n
        while depth == n or (depth < allowed.count and (items[part, -1] == UNKNOWN).any()):
            depth = min(8 * depth, allowed.count + 1)
            shape = (len(block[1]), depth)
            deep = np.empty(shape, np.int32), np.empty(shape, np.float32)
            select_top(*block, *deep)
            apply_caps(allowed.groups.starts, allowed.groups.columns, allowed.caps, *deep, items[part], scores[part])

    if n:
        run_all(fill, range(0, len(rows), size))
    return items, scores


def top_of(scores: Array, n: int, allowed: Filter, without: Codes | None = None) -> tuple[Codes, Floats]:
    """`top_items` for a single row of scores."""
    seen = None if without is None else Seen(np.array([0, len(without)]), without)
    return top_items(lambda _: padded(scores[None]), np.zeros(1, np.int32), seen, n, allowed)
