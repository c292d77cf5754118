"""How far to trust the fine structure of who picks what. Thin data holds little of it, and bestsellers do better."""

import numpy as np

from hushrec.arrays import Mask
from hushrec.models.auto.picks import Picks
from hushrec.models.auto.ranking import Ranker
from hushrec.models.rows import Rows
from hushrec.models.simd import aligned_zeros
from hushrec.models.threads import run_all
from hushrec.models.top import select_top

_CAUTIONS = (-0.1, 0.0, 0.15, 0.3, 0.5, 1.0)
_CAUTION_WHEN_UNTESTED = 0.3
_MOST_HELD_OUT, _FEWEST_HELD_OUT, _LARGEST_SHARE = 5000, 30, 0.2
_LIST_LENGTH = 20
_NEAR_TIE = 0.99
_USERS_AT_ONCE = 32


def held_out_picks(history: Rows, random: np.random.Generator) -> Mask:
    """About as many from each user, as each user's list counts the same."""
    lengths = history.counts[history.owners]
    per_user = _MOST_HELD_OUT / max(int((history.counts > 1).sum()), 1)
    return (lengths > 1) & (random.random(len(lengths), np.float32) < np.minimum(per_user / lengths, _LARGEST_SHARE))


def best_caution(picks: Picks, kept: Rows, held: Rows) -> float:
    """The one whose lists, made from `kept`, put the `held` picks highest."""
    users = np.flatnonzero((held.counts > 0) & (kept.counts > 0)).astype(np.int32)
    if len(users) < _FEWEST_HELD_OUT:
        return _CAUTION_WHEN_UNTESTED
    wanted = held.owners * np.int64(held.width) + held.columns
    barred = aligned_zeros(1, kept.width)
    barred[0, kept.width :] = -np.inf

    def gain(caution: float) -> float:
        ranker = Ranker.of(picks.with_caution(caution), None, 0, kept)
        lists, scores = np.empty((len(users), _LIST_LENGTH), np.int32), np.empty((len(users), _LIST_LENGTH), np.float32)

        def fill(first: int) -> None:
            part = slice(first, first + _USERS_AT_ONCE)
            block = ranker.scores(users[part], kept.width)
            select_top(block, users[part], kept.starts, kept.columns, barred, lists[part], scores[part])

        run_all(fill, range(0, len(users), _USERS_AT_ONCE))
        hits = np.isin(users[:, None] * np.int64(held.width) + lists, wanted) & (lists >= 0)
        return float((hits / np.log2(np.arange(_LIST_LENGTH) + 2)).sum())

    # The final model has more to go on than this one, so a near tie goes to the bolder.
    gains = np.array([gain(caution) for caution in _CAUTIONS])
    return _CAUTIONS[int(np.argmax(gains >= _NEAR_TIE * gains.max()))]
