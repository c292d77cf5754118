"""From rows with ids to the sparse matrices that models take, in this process or on a cluster."""

import logging
from collections import Counter
from dataclasses import dataclass
from itertools import chain

from hushrec.arrays import Array
from hushrec.data.ids import Ids
from hushrec.data.ratings import Ratings
from hushrec.data.scale import Scale
from hushrec.errors import quote
from hushrec.market.denoising import Mix, denoise, tally
from hushrec.models.feedback import Feedback
from hushrec.models.protocol import TrainingSet
from hushrec.models.rows import Rows
from hushrec.privacy.reports import by_mechanism

log = logging.getLogger(__name__)


def joined_ids(first: Ids, *others: Ids) -> Ids:
    joined = Ids.of(chain(first, *others)) if any(map(len, others)) else first
    return first if len(joined) == len(first) else joined


@dataclass(frozen=True)
class Census:
    """Who and what is in the marketplace's own data."""

    scale: Scale
    users: Ids
    items: Ids
    ratings: int
    events: int
    reports: dict[str, int]
    mix: Mix | None

    @classmethod
    def of(cls, feedback: Feedback) -> "Census":
        users, rated, acted, ratings, events, reports = zip(*feedback.each(_count), strict=True)
        rated_items, acted_items, by_name = joined_ids(*rated), joined_ids(*acted), sum(reports, Counter[str]())
        if len(rated_items) and len(acted_items) and (rated_items.find(acted_items) < 0).all():
            examples = quote(rated_items.names[0]), quote(acted_items.names[0])
            log.warning(
                "The ratings and the events share no item. Check that ids such as %s and %s are alike.", *examples
            )
        mix = Mix.of(feedback.each(lambda ratings, events: tally(ratings))) if by_name else None
        items = joined_ids(rated_items, acted_items)
        return cls(feedback.scale, joined_ids(*users), items, sum(ratings), sum(events), dict(by_name), mix)


def _count(ratings: Ratings, events: Ratings) -> tuple[Ids, Ids, Ids, int, int, Counter[str]]:
    reports = Counter({mechanism.name: len(rows) for mechanism, rows in by_mechanism(ratings)})
    users = joined_ids(ratings.users.ids, events.users.ids)
    return users, ratings.items.ids, events.items.ids, len(ratings) - reports.total(), len(events), reports


def training_set(feedback: Feedback, census: Census, items: Ids) -> TrainingSet:
    """`items` must hold all of the census's."""
    mix = census.mix

    def matrix(part: str) -> Rows:
        return feedback.rows(_rows, part, items, mix)

    return TrainingSet(
        matrix("ratings"),
        events=matrix("events") if census.events else None,
        reliability=matrix("reliability") if mix else None,
        hidden_variance=mix.variance if mix else None,
    )


def _rows(ratings: Ratings, events: Ratings, part: str, items: Ids, mix: Mix | None) -> Rows:
    users, source = joined_ids(ratings.users.ids, events.users.ids), events if part == "events" else ratings
    values: Array | None = events.values
    if part != "events":
        denoised = denoise(ratings, mix)
        values = denoised.expected if part == "ratings" else denoised.reliability
    assert values is not None
    return Rows.from_sorted(
        source.users.codes_in(users), source.items.codes_in(items), values, (len(users), len(items))
    )
