"""Options written as NAME=VALUE, on the command line or in a query."""

from collections.abc import Iterable

from hushrec.errors import HushrecError, quote


def assignments(option: str, texts: Iterable[str] | None) -> list[tuple[str, str]]:
    pairs = [text.partition("=") for text in texts or ()]
    for name, equals, value in pairs:
        if not (name.strip() and value.strip()):
            raise HushrecError(f"{option} takes NAME=VALUE, not {quote(name + equals + value)}.")
    return [(name.strip(), value.strip()) for name, _, value in pairs]


def values_by_name(where: Iterable[str] | None) -> dict[str, list[str]]:
    wanted: dict[str, list[str]] = {}
    for column, value in assignments("--where", where):
        wanted.setdefault(column, []).append(value)
    return wanted


def caps_by_name(max_per: Iterable[str] | None) -> dict[str, int]:
    caps = assignments("--max-per", max_per)
    if not all(cap.isdecimal() and len(cap) < 19 for _, cap in caps):
        raise HushrecError("--max-per takes a column and a whole number, as in brand=2.")
    return {column: int(cap) for column, cap in caps}
