"""The marketplace's own ratings and events, before their ids are numbered."""

from collections.abc import Callable
from typing import Any

from hushrec.data.ratings import Ratings
from hushrec.models.rows import Rows


class Feedback:
    """In this process it is one part. On a cluster each part has a range of the users."""

    def __init__(self, ratings: Ratings, events: Ratings) -> None:
        self.scale, self._parts = ratings.scale, (ratings, events)

    def each(self, work: Callable[..., Any]) -> list[Any]:
        """`work(ratings, events)` for each part, in the order of their users."""
        return [work(*self._parts)]

    def rows(self, work: Callable[..., Rows], *arguments: Any) -> Rows:
        """The matrix whose blocks `work(ratings, events, *arguments)` makes."""
        return work(*self._parts, *arguments)
