"""From how often an attack guesses right to a lower bound on epsilon."""

import math

from scipy.optimize import brentq
from scipy.special import betaincinv, log_ndtr, ndtr, ndtri

RISK = 1e-4
"""The chance that one Clopper-Pearson bound is wrong."""


def _rates(hits: int, false_alarms: int, trials: int) -> tuple[float, float]:
    """The lowest hit rate and the highest false-alarm rate that the counts allow."""
    hit_rate = betaincinv(hits, trials - hits + 1, RISK) if hits else 0.0
    alarm_rate = betaincinv(false_alarms + 1, trials - false_alarms, 1 - RISK) if false_alarms < trials else 1.0
    return float(hit_rate), float(alarm_rate)


def pure_epsilon(hits: int, false_alarms: int, trials: int) -> float:
    hit_rate, alarm_rate = _rates(hits, false_alarms, trials)
    return math.log(max(hit_rate / alarm_rate, 1))


def gaussian_epsilon(hits: int, false_alarms: int, trials: int, delta: float) -> float:
    """The epsilon of the best-hidden Gaussian mechanism that would allow this attack.

    Assuming the Gaussian shape lets a thousand trials say something about a delta of one in a million.
    """
    hit_rate, alarm_rate = _rates(hits, false_alarms, trials)
    shift = float(ndtri(hit_rate) - ndtri(alarm_rate)) if hit_rate > alarm_rate else 0.0

    def excess(epsilon: float) -> float:
        tail = math.exp(epsilon + log_ndtr(-epsilon / shift - shift / 2))
        return float(ndtr(-epsilon / shift + shift / 2) - tail - delta)

    return float(brentq(excess, 0, 1000)) if shift and excess(0) > 0 else 0.0
