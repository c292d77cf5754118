"""A local mechanism as a table of integer weights: its exact epsilon, and the one sampler."""

import os
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import cached_property
from itertools import accumulate

import numpy as np

from hushrec.arrays import Array, Doubles
from hushrec.errors import HushrecError

RandomBytes = Callable[[int], bytes]
_FIRST_BITS = 32


@dataclass(frozen=True)
class WeightTable:
    """weights[level][report] / 2**bits is the chance of that report from that rating level."""

    weights: list[list[int]]
    bits: int

    def __post_init__(self) -> None:
        if self.bits < _FIRST_BITS or any(sum(row) != 1 << self.bits or min(row) < 1 for row in self.weights):
            raise HushrecError("A mechanism's rows must have equal totals and no zeros.")

    @cached_property
    def epsilon(self) -> Decimal:
        """The log of the largest ratio within a column, rounded up."""
        ratio = max(Fraction(max(column), min(column)) for column in zip(*self.weights, strict=True))
        with localcontext(prec=60, rounding="ROUND_CEILING"):
            return (Decimal(ratio.numerator) / ratio.denominator).ln().next_plus()

    @cached_property
    def chances(self) -> Doubles:
        return np.array([[weight / (1 << self.bits) for weight in row] for row in self.weights])

    def sample(self, levels: Array, random_bytes: RandomBytes = os.urandom) -> Array:
        """A report for each level, with exactly the table's chances.

        A report is where a uniform integer below 2**bits falls among its row's running totals. The first 32 bits
        nearly always settle that. The rest are drawn only where they do not.
        """
        rest = self.bits - _FIRST_BITS
        totals = [list(accumulate(row)) for row in self.weights]
        edges = np.array(
            [(level << _FIRST_BITS) + (total >> rest) for level, row in enumerate(totals) for total in row]
        )
        first = np.frombuffer(random_bytes(4 * len(levels)), "<u4")
        draws = (levels.astype(np.int64) << _FIRST_BITS) + first
        places = np.searchsorted(edges, draws)
        reports = places - levels * len(totals[0])
        for row in np.flatnonzero(edges[places] == draws):
            low_bits = int.from_bytes(random_bytes(rest // 8 + 1)) % (1 << rest)
            reports[row] = bisect_right(totals[levels[row]], (int(first[row]) << rest) + low_bits)
        return np.asarray(reports)
