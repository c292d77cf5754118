"""What a privacy guarantee may be asked to be."""

from decimal import Decimal

from hushrec.errors import HushrecError, quote

DEFAULT_EPSILON = 3.0
DEFAULT_DELTA = 1e-6
LEAST_EPSILON, MOST_EPSILON = 0.001, 200


def check_epsilon(epsilon: object) -> float:
    return _within("--epsilon", epsilon, LEAST_EPSILON, MOST_EPSILON)


def check_delta(delta: object) -> float:
    return _within("--delta", delta, 1e-15, 1e-3)


def _within(option: str, value: object, least: float, most: float) -> float:
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        number = float("nan")
    if isinstance(value, bool) or not least <= number <= most:
        raise HushrecError(f"{option} must be a number from {least:g} to {most:g}, not {quote(value)}.")
    return number


def as_typed(number: float) -> Decimal:
    """The decimal that the user wrote, rather than the nearest binary fraction."""
    return Decimal(repr(float(number)))
