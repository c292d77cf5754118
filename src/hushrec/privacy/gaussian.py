"""A seller's noise: OpenDP's discrete Gaussian, on integers, from the system's secure source."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol

import numpy as np

from hushrec.arrays import Array
from hushrec.errors import HushrecError

GRID = 10_000
"""The L2 norm of one customer's whole contribution, in integer units."""


class Noise(Protocol):
    @property
    def deviation(self) -> float:
        """In units of one customer's contribution."""

    def add(self, totals: Array) -> Array: ...


@cache
def _opendp() -> Any:
    import opendp.prelude as dp

    dp.enable_features("contrib")
    return dp


def _measurement(scale: float) -> Any:
    dp = _opendp()
    # Plain int would saturate at 32 bits.
    return dp.m.make_gaussian(dp.vector_domain(dp.atom_domain(T="i64")), dp.l2_distance(T="i64"), scale=scale)


def epsilon_of(scale: float, norm: int, delta: float) -> float:
    """What OpenDP proves for this much noise, converted from zero-concentrated privacy."""
    return float(_opendp().c.make_zCDP_to_approxDP(_measurement(scale)).map(norm).epsilon(delta))


@cache
def calibrate(epsilon: float, delta: float) -> float:
    """The least deviation that gives the guarantee. OpenDP's search overflows at large norms, so it runs at 1."""
    least = _opendp().binary_search(lambda scale: epsilon_of(scale, 1, delta) <= epsilon, bounds=(0.01, 1e5))
    deviation = float(np.ceil(least * GRID) / GRID)
    if epsilon_of(deviation * GRID, GRID, delta) > epsilon:
        raise HushrecError(f"No noise was found for epsilon {epsilon:g} and delta {delta:g}. Choose other values.")
    return deviation


@dataclass(frozen=True)
class SecureNoise:
    deviation: float

    def add(self, totals: Array) -> Array:
        noisy = _measurement(self.deviation * GRID)(totals.ravel().tolist())
        return np.array(noisy, np.int64).reshape(totals.shape)


@dataclass(frozen=True)
class SimulatedNoise:
    """Seeded and fast, for what-if studies. A publication made with it cannot be saved."""

    deviation: float
    random: np.random.Generator

    def add(self, totals: Array) -> Array:
        return np.asarray(totals + np.rint(self.random.normal(0, self.deviation * GRID, totals.shape)), np.int64)
