"""The local mechanisms. A mechanism's name is enough to rebuild its table and its scale."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal, localcontext
from functools import cached_property, lru_cache

import numpy as np

from hushrec.arrays import Array, Doubles
from hushrec.data.scale import Scale
from hushrec.errors import HushrecError, quote
from hushrec.privacy.budget import as_typed, check_epsilon
from hushrec.privacy.tables import WeightTable

MOST_LEVELS = 201
_CELLS_PER_LAPLACE_SCALE = 16
_TAIL_IN_LAPLACE_SCALES = 12
_MOST_TAIL_CELLS = 2000
_NAME = re.compile(r"(rr|laplace)1:e=([^:]+):s=([^:]+)\.\.([^:]+)/([^:]+)(?::b=(\d+(?:\+\d+)+))?")


@dataclass(frozen=True)
class Mechanism:
    """`rr` is randomised response on bins of neighbouring levels. `laplace` is Canbay and Utku's (2024), on a grid."""

    kind: str
    epsilon: float
    scale: Scale
    bins: tuple[int, ...] = ()
    """How many levels each bin of `rr` has. Empty means one each."""

    def __post_init__(self) -> None:
        check_epsilon(self.epsilon)
        if self.scale.n_levels > MOST_LEVELS:
            raise HushrecError(f"Reports allow at most {MOST_LEVELS} rating levels. Choose a larger --step.")
        if self.bins and (self.kind != "rr" or sum(self.bins) != self.scale.n_levels or min(self.bins) < 1):
            raise HushrecError("A mechanism's bins must cover the levels of its scale.")

    @property
    def name(self) -> str:
        epsilon, low, high, step = (
            repr(float(number)).removesuffix(".0") for number in (self.epsilon, *self.scale.bounds, self.scale.step)
        )
        bins = f":b={'+'.join(map(str, self.bins))}" if self.bins else ""
        return f"{self.kind}1:e={epsilon}:s={low}..{high}/{step}{bins}"

    @cached_property
    def reports(self) -> Doubles:
        """The value that stands for each column of the table, rising."""
        if self.kind == "rr":
            values = np.bincount(self._bin_of_level, self.scale.levels) / np.bincount(self._bin_of_level)
        else:
            per_step, tail = self._grid
            cells = np.arange(-tail, (self.scale.n_levels - 1) * per_step + tail + 1)
            values = self.scale.low + cells * self.scale.step / per_step
        return np.round(values, 4 - math.floor(math.log10(np.diff(values).min()))) + 0.0

    @cached_property
    def table(self) -> WeightTable:
        # Enough bits that the smallest weight, about e**-epsilon of the largest, is still large.
        bits = 96 + math.ceil(self.epsilon / math.log(2))
        with localcontext(prec=bits):
            weights = self._response(1 << bits) if self.kind == "rr" else self._laplace(1 << bits)
        table = WeightTable(weights, bits)
        if table.epsilon > as_typed(self.epsilon):
            raise HushrecError(f"The mechanism {self.name} would spend epsilon {table.epsilon:.9f}, so it is refused.")
        return table

    def columns_of(self, reports: Doubles) -> Array:
        """The column of each report, or -1 for a value that this mechanism never gives."""
        columns = np.searchsorted((self.reports[1:] + self.reports[:-1]) / 2, reports)
        return np.where(np.abs(self.reports[columns] - reports) <= np.diff(self.reports).min() / 100, columns, -1)

    @property
    def _bin_of_level(self) -> Array:
        sizes = self.bins or (1,) * self.scale.n_levels
        return np.repeat(np.arange(len(sizes)), sizes)

    @property
    def _grid(self) -> tuple[int, int]:
        """Cells per step, and cells in each tail."""
        steps, epsilon = self.scale.n_levels - 1, as_typed(self.epsilon)
        per_step = math.ceil(_CELLS_PER_LAPLACE_SCALE * epsilon / steps)
        return per_step, min(_MOST_TAIL_CELLS, math.ceil(_TAIL_IN_LAPLACE_SCALES * steps * per_step / epsilon))

    def _response(self, total: int) -> list[list[int]]:
        bins = len(self.reports)
        lie = math.ceil(total / (as_typed(self.epsilon).exp() + bins - 1))
        truth = total - (bins - 1) * lie
        return [[truth if report == own else lie for report in range(bins)] for own in self._bin_of_level]

    def _laplace(self, total: int) -> list[list[int]]:
        per_step, tail = self._grid
        span = (self.scale.n_levels - 1) * per_step
        # A hair under the request leaves room for rounding the weights.
        ratio = (-as_typed(self.epsilon) * (1 - Decimal("1e-12")) / span).exp()
        beyond = [total / (1 + ratio)]
        for _ in range(span + tail):
            beyond.append(beyond[-1] * ratio)
        at = [int(mass * (1 - ratio)) for mass in beyond]
        rows = []
        for centre in range(tail, tail + span + 1, per_step):
            row = [at[abs(cell - centre)] for cell in range(span + 2 * tail + 1)]
            row[0], row[-1] = int(beyond[centre]), int(beyond[len(row) - 1 - centre])
            row[centre] += total - sum(row)
            rows.append(row)
        return rows


@lru_cache(maxsize=256)
def mechanism_named(name: str) -> Mechanism:
    try:
        if parts := _NAME.fullmatch(name.lower()):
            kind, epsilon, low, high, step, bins = parts.groups()
            sizes = tuple(map(int, bins.split("+"))) if bins else ()
            return Mechanism(kind, float(epsilon), Scale(float(low), float(high), float(step)), sizes)
    except ValueError:
        pass
    raise HushrecError(f"{quote(name)} is not a mechanism that this release knows. Use reports as perturb wrote them.")


def choose_mechanism(choice: str, epsilon: float, scale: Scale) -> Mechanism:
    if choice not in ("auto", "laplace"):
        raise HushrecError(f"--mechanism is auto or laplace, not {quote(choice)}.")
    plain = Mechanism("rr" if choice == "auto" else choice, check_epsilon(epsilon), scale)
    return (
        Mechanism("rr", plain.epsilon, scale, _best_bins(plain.epsilon, scale.n_levels)) if choice == "auto" else plain
    )


def _best_bins(epsilon: float, levels: int) -> tuple[int, ...]:
    """About e**(epsilon / 2) bins, cut to keep the most variance under a fixed, public guess of how people rate.

    More bins make each report likelier to be a lie. Fewer hide how far apart the extremes lie.
    """
    bins = max(2, round(math.exp(min(epsilon / 2, math.log(levels)))))
    if bins >= levels:
        return ()
    places = np.linspace(1, 5, levels)
    edges = np.concatenate([[-np.inf], (places[1:] + places[:-1]) / 2, [np.inf]])
    below = np.array([math.erf((edge - 3.7) / 1.1 / math.sqrt(2)) for edge in edges]) / 2
    shares = np.diff(below)
    moment = np.append(0, np.cumsum(shares * (places - shares @ places)))
    # What the bin from level a up to level b explains, and then the best chain of `bins` of them.
    width = below - below[:, None]
    explained = np.divide((moment - moment[:, None]) ** 2, width, out=np.full_like(width, -np.inf), where=width > 0)
    reached, came_from = explained[0], []
    for _ in range(bins - 1):
        chains = reached[:, None] + explained
        reached = chains.max(axis=0)
        came_from.append(chains.argmax(axis=0))
    cuts = [levels]
    for previous in reversed(came_from):
        cuts.append(int(previous[cuts[-1]]))
    return tuple(np.diff([0, *reversed(cuts)]).tolist())
