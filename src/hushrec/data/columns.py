"""Which column holds what."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from hushrec.errors import HushrecError, quote, quote_some

ColumnsLike = str | Mapping[str, str | int] | None

USUAL_NAMES = {
    "user": "user userid uid customer customerid shopper shopperid reviewer reviewerid buyer buyerid memberid "
    "email emailaddress customeremail useremail",
    "item": "item itemid iid product productid movie movieid book bookid joke jokeid asin sku",
    "rating": "rating ratings rate stars star score starrating overall ranking averagerating avgrating average",
    "time": "time timestamp date datetime createdat created ratedat reviewdate unixreviewtime "
    "submittedat updatedat postedat publishedat eventtime ts",
    "count": "count ratingcount ratingscount reviewcount reviewscount numratings numreviews "
    "totalreviews reviews votes n",
}


def simplify(name: str) -> str:
    """A column's name without letter case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Shape:
    """The roles that a kind of table has. A file without a header has them in this order."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    named_only: tuple[str, ...] = ()
    """Optional roles that only a header can give."""
    keep_others: bool = False
    extra: str = ""
    """A pattern for the simplified names of further columns to read."""
    also: Mapping[str, str] = field(default_factory=dict)
    preferred: Mapping[str, str] = field(default_factory=dict)
    """Names that beat the usual ones, best first."""
    lacking: Mapping[str, str] = field(default_factory=dict)
    """What to tell someone whose table has no column for a role."""
    chosen: Mapping[str, str] = field(default_factory=dict)
    fix: str = "--columns {role}=NAME"

    @property
    def roles(self) -> tuple[str, ...]:
        return self.required + self.optional + self.named_only

    def choosing(self, columns: ColumnsLike) -> "Shape":
        """Apply `user=A,item=B`, where A is a name or a position from 1."""
        if not columns:
            return self
        if isinstance(columns, str):
            pairs = [part.partition("=") for part in columns.split(",")]
            columns = {role.strip().lower(): name.strip() for role, _, name in pairs}
        for role, name in columns.items():
            if role not in self.roles or name == "":
                raise HushrecError(f"--columns takes ROLE=NAME for {', '.join(self.roles)}; {quote(role)} is not that.")
        return replace(self, chosen={role: str(name) for role, name in columns.items()})

    def candidates(self, role: str, header: Sequence[str]) -> list[int]:
        simple = [simplify(name) for name in header]
        if role in self.chosen:
            wanted = self.chosen[role]
            exact = [place for place, name in enumerate(header) if name == wanted]
            return exact or [place for place, name in enumerate(simple) if name == simplify(wanted)]
        taken = {simplify(name) for name in self.chosen.values()}
        usual = f"{USUAL_NAMES.get(role, '')} {self.also.get(role, '')}"
        for names in (simplify(role), *self.preferred.get(role, "").split(), usual):
            accepted = set(names.split()) - taken
            # "Item #" may be a line's number, so it has no claim above the usual names.
            rank = [name in accepted and (names == usual or "#" not in header[at]) for at, name in enumerate(simple)]
            if places := [place for place, fits in enumerate(rank) if fits]:
                return places
        return []

    def wanted(self, header: Sequence[str], places: Mapping[str, int]) -> list[int]:
        """The positions of the columns to read."""
        return [
            place
            for place, name in enumerate(header)
            if self.keep_others or place in places.values() or (self.extra and re.fullmatch(self.extra, simplify(name)))
        ]

    def recognised(self, header: Sequence[str]) -> int:
        """How many of the required roles this row names."""
        return sum(bool(self.candidates(role, header)) for role in self.required)

    def position(self, role: str) -> int | None:
        wanted = self.chosen.get(role, "")
        return int(wanted) - 1 if wanted.isdecimal() and int(wanted) > 0 else None

    @property
    def by_position(self) -> bool:
        return all(self.position(role) is not None for role in self.required)

    def match(self, header: Sequence[str], where: str) -> dict[str, int]:
        found: dict[str, int] = {}
        for role in sorted(self.roles, key=lambda role: role not in self.lacking):
            places = self.candidates(role, header)
            if not places and (position := self.position(role)) is not None and position < len(header):
                places = [position]
            fix = self.fix.format(role=role)
            if len(places) > 1 and role in self.required:
                raise AmbiguousColumn(f"{where}: more than one column could be the {role}", places, header, fix)
            if not places and (role in self.required or role in self.chosen):
                if any("@" in name for name in header):
                    raise self._no_header(where, len(header))  # the row is someone's data, and is not repeated
                wanted = f"named {quote(self.chosen[role])}" if role in self.chosen else f"for the {role}"
                hint = self.lacking.get(role, "") if role not in self.chosen and self.recognised(header) else ""
                raise ColumnError(
                    f"{where}: there is no column {wanted}. {hint}The columns are {quote_some(list(header), 12)}. "
                    f"Name one {role!r} in the header" + (f", or pass {fix}." if fix else "."),
                    header,
                )
            if places:
                found[role] = places[0]
        if self.chosen and len({found[role] for role in self.required}) < len(self.required):
            raise HushrecError(f"{where}: --columns gives one column two roles. Name a different column for each.")
        return found

    def match_headerless(self, width: int, where: str) -> dict[str, int]:
        if self.by_position:
            return self.match([str(place + 1) for place in range(width)], f"{where} (no header)")
        in_order = self.required + self.optional
        if self.chosen or (width > len(in_order) + 1 and "rating" in self.required):
            raise self._no_header(where, width)
        return dict(zip(in_order, range(width), strict=False))

    def _no_header(self, where: str, width: int) -> "ColumnError":
        example = ",".join(f"{role}={place + 1}" for place, role in enumerate(self.required))
        advice = (
            f"Add one, or give positions, as in {self.fix.partition(' ')[0]} {example}."
            if "=" in self.fix
            else "Add one."
        )
        return ColumnError(f"{where}: there is no header. {advice}", distinct_names([""] * width))


RATING_OR_CUSTOMER = Shape(
    ("user", "rating", "count"),
    also={
        "rating": "report reviewscore",
        "user": "revieweremail reviewername customername commentauthoremail billingemail emailbilling",
    },
)


class ColumnError(HushrecError):
    """Choosing among the columns of `header` would mend it."""

    def __init__(self, message: str, header: Sequence[str]) -> None:
        super().__init__(message)
        self.header = list(header)


class AmbiguousColumn(ColumnError):
    def __init__(self, problem: str, places: list[int], header: Sequence[str], fix: str) -> None:
        self.names = [header[place] for place in places]
        advice = f"Choose with {fix}." if fix else "Keep one."
        super().__init__(f"{problem}: {quote_some(self.names)}. {advice}", header)


def distinct_names(header: Sequence[str]) -> list[str]:
    """Give blank and repeated names their position instead."""
    names: dict[str, None] = {}
    for place, name in enumerate(header):
        name = name.strip("^*")  # Polars would read these as patterns
        while not name or name in names:
            name = f"{name or 'column'}_{place + 1}"
        names[name] = None
    return list(names)
