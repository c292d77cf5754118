"""The one error that users are meant to see."""

from importlib.util import find_spec


class HushrecError(ValueError):
    """Bad input or a refused request. The message names the cause and the fix."""


def require_extra(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise HushrecError(
            f"This needs the {extra} extra, as {missing[0]} is missing. Run: pip install 'hushrec[{extra}]' "
            f"(in a checkout: pip install '.[{extra}]')."
        )


def quote(value: object, limit: int = 60) -> str:
    """Show a user's value in a message: short, and with control characters spelled out."""
    text = str(value)
    return repr(text if len(text) <= limit else text[:limit] + "...")


def quote_some(values: list[str], limit: int = 5) -> str:
    """Show the first few of a user's values."""
    shown = ", ".join(quote(value) for value in values[:limit])
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"
