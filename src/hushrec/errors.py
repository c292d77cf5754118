"""The one error that users are meant to see."""


class HushrecError(ValueError):
    """Bad input or a refused request. The message names the cause and the fix."""


def quote(value: object, limit: int = 60) -> str:
    """Show a user's value in a message: short, and with control characters spelled out."""
    text = str(value)
    return repr(text if len(text) <= limit else text[:limit] + "...")


def quote_some(values: list[str], limit: int = 5) -> str:
    """Show the first few of a user's values."""
    shown = ", ".join(quote(value) for value in values[:limit])
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"
