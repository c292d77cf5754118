"""Attacking the shipped mechanisms, to see whether they keep their promises."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from hushrec.arrays import Array, Doubles
from hushrec.data.ids import Ids
from hushrec.data.ratings import Ratings
from hushrec.data.scale import Scale
from hushrec.errors import HushrecError
from hushrec.evaluation.attack_bounds import gaussian_epsilon, pure_epsilon
from hushrec.privacy.budget import DEFAULT_DELTA, DEFAULT_EPSILON, as_typed, check_epsilon
from hushrec.privacy.ledger import Ledger
from hushrec.privacy.mechanisms import choose_mechanism
from hushrec.privacy.reports import draw_reports
from hushrec.progress import quiet, track
from hushrec.seller.exact import DEFAULT_MIN_COUNT, ExactMode
from hushrec.seller.inputs import read_seller_data
from hushrec.seller.private import RELEASE_INTERVAL, PrivateMode, as_published, noisy_totals
from hushrec.seller.rankings import Average

Row = tuple[str, str, float]

_SCALES = (Scale(1, 5, 1), Scale(0.5, 5, 0.5), Scale(-10, 10, 1))
_EPSILONS = (0.1, 0.5, 1, 2, 5, 10, 50, 100)
_CATALOG = Ids.of(f"item-{number:02}" for number in range(16))
_FIRST = _CATALOG.names[0]
_OTHERS: list[Row] = [(f"other-{number}@example.com", _FIRST, 4 + (number < 8)) for number in range(20)]
_TARGET = "target@example.com"
_NEIGHBOURS: dict[str, tuple[list[Row], int]] = {
    "a customer with one extreme rating": ([(_TARGET, _FIRST, 1)], 1),
    "a customer who rated the whole catalogue": (
        [(_TARGET, item, 1 + 4 * (n % 2)) for n, item in enumerate(_CATALOG)],
        1,
    ),
    "one address in eight spellings": ([(f" {_TARGET[:n].upper()}{_TARGET[n:]}", _FIRST, 1) for n in range(8)], 1),
    "a customer who is in three releases": ([(_TARGET, _FIRST, 1)], 3),
}


@dataclass(frozen=True)
class Finding:
    check: str
    case: str
    measured: float
    limit: float | None
    passed: bool


@dataclass(frozen=True)
class Audit:
    findings: pl.DataFrame
    """check, case, measured, limit, passed"""

    @property
    def passed(self) -> bool:
        return bool(self.findings["passed"].all())


def audit(epsilon: float = DEFAULT_EPSILON, *, trials: int = 1000) -> Audit:
    """Check every local table exactly, and attack `perturb` and `publish`. No real ledger is touched."""
    if trials < 100:
        raise HushrecError("--trials must be at least 100, or the attacks could not show anything.")
    mode = PrivateMode(check_epsilon(epsilon), DEFAULT_DELTA, _SCALES[0])
    with quiet():
        findings = [
            *check_tables(),
            *check_sampler(),
            *check_publish(mode, trials),
            *check_differencing(mode, trials // 5),
        ]
    return Audit(pl.DataFrame(findings))


def check_tables() -> Iterator[Finding]:
    for choice in ("auto", "laplace"):
        for epsilon in _EPSILONS:
            try:
                exact = max(choose_mechanism(choice, epsilon, scale).table.epsilon for scale in _SCALES)
            except HushrecError:
                yield Finding("exact epsilon of a table", f"{choice} was refused", np.inf, epsilon, False)
            else:
                yield Finding("exact epsilon of a table", choice, float(exact), epsilon, exact <= as_typed(epsilon))


def check_sampler(epsilon: float = 1, draws: int = 100_000) -> Iterator[Finding]:
    """Guess that a high report came from a high rating; then see whether a second run repeats the first."""
    lowest, highest = (_ratings([(str(user), _FIRST, rating) for user in range(draws)]) for rating in (1, 5))
    for choice in ("auto", "laplace"):
        mechanism = choose_mechanism(choice, epsilon, lowest.scale)
        low, high, again = (draw_reports(ratings, mechanism).values for ratings in (lowest, highest, highest))
        top = min(5, mechanism.reports[-1])
        bound = pure_epsilon(int((high >= top).sum()), int((low >= top).sum()), draws)
        yield Finding("lower bound on perturb's epsilon", choice, bound, epsilon, bound <= epsilon)
        by_chance = float((mechanism.table.chances[-1] ** 2).sum())
        repeated, limit = float(np.mean(high == again)), by_chance + 3 / draws**0.5
        yield Finding("share of draws that two runs repeat", choice, repeated, limit, repeated <= limit)


def check_publish(mode: PrivateMode, trials: int) -> Iterator[Finding]:
    """Publish with and without one customer, and guess from the figures which it was."""
    others = _ratings(_OTHERS)
    without: dict[int, Doubles] = {}
    for case, (rows, releases) in _NEIGHBOURS.items():
        neighbour = _ratings(_OTHERS + rows)
        if releases not in without:
            without[releases] = _runs(mode, [others] * releases, trials)
        # The best guess looks along the line between the two inputs' noiseless figures.
        start, end = _noiseless(others), _noiseless(neighbour)
        present, absent = (
            runs @ (end - start) for runs in (_runs(mode, [neighbour] * releases, trials), without[releases])
        )
        middle = (start + end) / 2 @ (end - start)
        bound = gaussian_epsilon(int((present > middle).sum()), int((absent > middle).sum()), trials, mode.delta)
        yield Finding("lower bound on publish's epsilon", case, bound, mode.epsilon, bound <= mode.epsilon)
    repeated = 1 - len(np.unique(without[1], axis=0)) / trials
    yield Finding("share of draws that two runs repeat", "publish", repeated, 0, repeated == 0)


def check_differencing(mode: PrivateMode, trials: int) -> Iterator[Finding]:
    """A newcomer gives one of five ratings. Subtract the files before and after, and guess which. Chance is 0.2."""
    check, limit = "newcomer's rating found by differencing", 0.3 + 2 / trials**0.5
    before, stars = _ratings(_OTHERS), np.arange(1, 6)
    afters = [_ratings([*_OTHERS, (_TARGET, _FIRST, rating)]) for rating in stars.tolist()]

    def from_averages(first: pl.DataFrame, second: pl.DataFrame) -> int:
        return round(float((second["rating"] * second["count"] - first["rating"] * first["count"])[0]))

    exact = ExactMode(DEFAULT_MIN_COUNT, Average())
    plain = float(np.mean([from_averages(exact.figures(before), exact.figures(after)) for after in afters] == stars))
    yield Finding(check, "plain averages, where the attack must succeed", plain, None, plain == 1)
    frozen = float(np.mean([from_averages(*_releases(exact, [before, after])) for after in afters] == stars))
    yield Finding(check, "publish --exact", frozen, 0.2, frozen <= 0.2)

    shifts = np.array([_noiseless(after) - _noiseless(before) for after in afters])
    right = 0
    for trial in track(range(trials), "Differencing"):
        first, second = map(_as_vector, _releases(mode, [before, afters[trial % 5]]))
        right += int(np.linalg.norm(shifts - (second - first), axis=1).argmin() == trial % 5)
    if mode.epsilon <= DEFAULT_EPSILON:
        yield Finding(check, "publish", right / trials, limit, right / trials <= limit)
    else:
        yield Finding(check, "publish, at an epsilon too weak to promise this", right / trials, None, True)


def _ratings(rows: list[Row]) -> Ratings:
    frame = pl.DataFrame(rows, schema={"user": pl.String, "item": pl.String, "rating": pl.Float64}, orient="row")
    return read_seller_data(frame, scale=_SCALES[0]).ratings


def _releases(mode: PrivateMode | ExactMode, inputs: list[Ratings]) -> Iterator[pl.DataFrame]:
    ledger = Ledger()
    for number, ratings in enumerate(inputs):
        mode.update(ledger, ratings, _CATALOG, date(2000, 1, 1) + number * RELEASE_INTERVAL)
        yield mode.released(ledger)


def _as_vector(figures: pl.DataFrame) -> Doubles:
    return np.concatenate([figures["weight"].to_numpy(), figures["sum"].to_numpy()])


def _runs(mode: PrivateMode, inputs: list[Ratings], trials: int) -> Doubles:
    """The last release of each trial. It holds all the earlier ones, so a customer counted twice shows in it."""
    return np.array([_as_vector(list(_releases(mode, inputs))[-1]) for _ in track(range(trials), "Attacking publish")])


class _NoNoise:
    deviation = 0.0

    def add(self, totals: Array) -> Array:
        return totals


def _noiseless(ratings: Ratings) -> Doubles:
    return _as_vector(as_published(noisy_totals(ratings, _CATALOG, _NoNoise())))
