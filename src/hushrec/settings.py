"""The base of every format and every model's settings."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from hushrec.errors import HushrecError, quote


class Strict(BaseModel):
    """Immutable, finite, and without unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Settings(Strict):
    """Options that a user types, so a wrong one is a HushrecError."""

    def __init__(self, **options: Any) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            known = ", ".join(type(self).model_fields) or "none"
            raise HushrecError(f"{type(self).__name__}: {first_problem(error)}. Its settings are: {known}.") from None


def first_problem(error: ValidationError) -> str:
    """Put the first of pydantic's complaints in one line."""
    problem = error.errors(include_url=False)[0]
    place = ".".join(str(part) for part in problem["loc"])
    cause = problem["msg"].removeprefix("Value error, ")
    found = problem["input"]
    if place and isinstance(found, str | int | float):
        cause += f", found {quote(found)}"
    return f"{quote(place)}: {cause}" if place else cause


def check_format(document: object, name: str, version: int, source: object) -> None:
    """Refuse another kind of file, or one from a later release."""
    if not isinstance(document, dict) or document.get("format") != name:
        raise HushrecError(f"{source} is not a {name.replace('-', ' ')}.")
    if type(document.get("version")) is not int:
        raise HushrecError(f"{source} needs a format version that is a whole number.")
    if document["version"] != version:
        raise HushrecError(
            f"{source} has format version {quote(document.get('version'))}, and this release reads version {version}. "
            "Upgrade hushrec."
        )
