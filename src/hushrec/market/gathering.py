"""One publication per seller, from what the marketplace was sent."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hushrec.data.reading import is_path
from hushrec.errors import HushrecError, quote
from hushrec.files import PathLike, explain_os_error
from hushrec.progress import track
from hushrec.publication import Privacy, Public, Publication, read_publication

PublicationsLike = PathLike | Publication | Iterable[PathLike | Publication] | None


def gather_publications(sources: PublicationsLike) -> list[Publication]:
    """One publication per seller, sorted by seller, from objects, files and folders of `.json` files."""
    listed: list[Any] = [sources] if is_path(sources) or isinstance(sources, Publication) else list(sources or ())  # type: ignore[arg-type]
    newest: dict[str, tuple[str, Publication]] = {}
    for source in track([file for place in listed for file in _files(place)], "Reading publications"):
        given = isinstance(source, Publication)
        entry = ("a publication", source) if given else (str(source), read_publication(source))
        seller = entry[1].seller.casefold()
        newest[seller] = _newer(newest[seller], entry) if seller in newest else entry
    return [newest[seller][1] for seller in sorted(newest)]


def _files(source: PathLike | Publication) -> list[Any]:
    if not (is_path(source) or isinstance(source, Publication)):
        raise HushrecError(f"A publication is a path or what read_publication returns, not {type(source).__name__}.")
    if isinstance(source, Publication) or not Path(source).is_dir():
        return [source]
    with explain_os_error("read", source):
        files = sorted(
            path for path in Path(source).iterdir() if path.suffix.lower() == ".json" and path.name[0] != "."
        )
    if not files:
        raise HushrecError(f"{source} holds no .json file. Put the sellers' publications in it, or leave it out.")
    return files


def supersedes(one: Privacy, other: Privacy) -> bool:
    """Whether `one` is a later release from the same ledger."""
    if isinstance(one, Public) or isinstance(other, Public):
        return False
    return bool(one.ledger) and one.ledger == other.ledger and (one.release or 0) > (other.release or 0)


def _newer(first: tuple[str, Publication], second: tuple[str, Publication]) -> tuple[str, Publication]:
    """A seller counts once: copies merge, and a later release from one ledger replaces an earlier one."""
    one, other = first[1].privacy, second[1].privacy
    if one == other and first[1].scale == second[1].scale and first[1].items.equals(second[1].items):
        return second if first[1].pairs is None else first
    if supersedes(one, other) or supersedes(other, one):
        return first if supersedes(one, other) else second
    raise HushrecError(
        f"{first[0]} and {second[0]} are both from the seller {quote(first[1].seller)}, and neither is a later "
        "release of the other. Remove one."
    )
