"""How far to trust the fine structure of who picks what. Thin data holds little of it, and bestsellers do better."""

from dataclasses import replace

import numpy as np

from hushrec.arrays import Array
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


def split_picks(history: Rows, random: np.random.Generator) -> tuple[Rows, Rows]:
    """The kept and the held out: about as many from each user, as each user's list counts the same."""
    lengths, key = history.counts, int(random.integers(2**62))
    per_user = _MOST_HELD_OUT / max(int((lengths > 1).sum()), 1)
    chances = (lengths > 1) * np.minimum(per_user / np.maximum(lengths, 1), _LARGEST_SHARE)
    return history.sampled(chances, key, rest=True), history.sampled(chances, key)


def best_caution(picks: Picks, kept: Rows, held: Rows) -> float:
    """The one whose lists, made from `kept`, put the `held` picks highest."""
    if np.count_nonzero((held.counts > 0) & (kept.counts > 0)) < _FEWEST_HELD_OUT:
        return _CAUTION_WHEN_UNTESTED
    # The final model has more to go on than this one, so a near tie goes to the bolder.
    gains = kept.total(_gains, held, picks)
    return _CAUTIONS[int(np.argmax(gains >= _NEAR_TIE * gains.max()))]


def _gains(kept: Rows, held: Rows, picks: Picks) -> Array:
    users = np.flatnonzero((held.counts > 0) & (kept.counts > 0)).astype(np.int32)
    plain = Ranker.of(picks, None, 0, kept)
    wanted = held.owners * np.int64(held.width) + held.columns
    barred = aligned_zeros(1, kept.width)
    barred[0, kept.width :] = -np.inf

    def gain(caution: float) -> float:
        ranker = replace(plain, picks=picks.with_caution(caution))
        lists, scores = np.empty((len(users), _LIST_LENGTH), np.int32), np.empty((len(users), _LIST_LENGTH), np.float32)

        def fill(first: int) -> None:
            part = slice(first, first + _USERS_AT_ONCE)
            block = ranker.scores(users[part], kept.width)
            select_top(block, users[part], kept.starts, kept.columns, barred, lists[part], scores[part])

        run_all(fill, range(0, len(users), _USERS_AT_ONCE))
        hits = np.isin(users[:, None] * np.int64(held.width) + lists, wanted) & (lists >= 0)
        return float((hits / np.log2(np.arange(_LIST_LENGTH) + 2)).sum())

    return np.array([gain(caution) for caution in _CAUTIONS])
