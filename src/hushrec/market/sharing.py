"""A trained model cut up by user, so that a cluster's workers can each make a share of the lists."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hushrec.market.model_file import FITTED, parts_of
from hushrec.market.state import State


def split_by_user(state: State, size: int) -> tuple[dict[str, Any], Iterator[dict[str, Any]]]:
    """The parts about items, and those about each `size` users. One of the second completes the first."""
    parts = parts_of(state)
    parts["details"] = {}

    def taken(names: tuple[str, ...]) -> dict[str, Any]:
        return {FITTED + name: parts.pop(FITTED + name) for name in names if FITTED + name in parts}

    per_user = taken(state.fitted.per_user)
    per_pick = taken(state.fitted.per_pick) | {"seen_items": parts.pop("seen_items")}
    users, starts = parts.pop("users"), parts.pop("seen_starts")

    def share(first: int) -> dict[str, Any]:
        last = min(first + size, len(users))
        return {
            "users": users[first:last],
            "seen_starts": starts[first : last + 1] - starts[first],
            **{name: array[starts[first] : starts[last]] for name, array in per_pick.items()},
            # A row past the users' stands for a stranger.
            **{name: np.concatenate([array[first:last], array[len(users) :]]) for name, array in per_user.items()},
        }

    return parts, map(share, range(0, len(users), size))
