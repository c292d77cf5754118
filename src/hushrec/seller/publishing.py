"""Publishing: check everything, then record the release in the ledger, and only then let it out."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path

import polars as pl

from hushrec.data.columns import ColumnsLike
from hushrec.data.ids import Ids
from hushrec.data.reading import Source
from hushrec.data.scale import Scale, ScaleLike
from hushrec.errors import HushrecError
from hushrec.files import PathLike, read_start, refuse_overwriting
from hushrec.privacy.budget import DEFAULT_DELTA, DEFAULT_EPSILON, check_delta, check_epsilon
from hushrec.privacy.ledger import HeldLedger, Ledger, hold_ledger, seller_ledger_path
from hushrec.progress import task
from hushrec.publication import (
    FORMAT,
    Ledgered,
    Private,
    Publication,
    check_items,
    check_publication_place,
    read_publication,
    seller_name,
)
from hushrec.seller.exact import DEFAULT_MIN_COUNT, ExactMode
from hushrec.seller.inputs import ProductFiles, SellerData, read_seller_data
from hushrec.seller.private import PrivateMode, next_release
from hushrec.seller.rankings import Ranking, resolve_ranking

log = logging.getLogger(__name__)


def today() -> date:
    return datetime.now(UTC).date()


@dataclass(frozen=True)
class Protection:
    """What a seller chose. None stands for the default."""

    exact: bool = False
    epsilon: float | None = None
    delta: float | None = None
    min_count: int | None = None
    ranking: str | Ranking | None = None
    pairs: bool = False

    def check(self, catalog: Source | None) -> None:
        if self.exact and (self.epsilon is not None or self.delta is not None):
            raise HushrecError(
                "--exact adds no noise, so --epsilon and --delta would promise nothing. Choose one or the other."
            )
        if not self.exact and (self.pairs or self.min_count is not None or self.ranking not in (None, "average")):
            raise HushrecError(
                "--min-count, --ranking and --pairs go with --exact only. A private publication has none."
            )
        if not self.exact and catalog is None:
            raise HushrecError(
                "A private publication needs --catalog FILE, the marketplace's public list of items, so that the file "
                "does not show which items were rated. Ask the marketplace for it."
            )

    def mode(self, scale: Scale, preview: bool) -> ExactMode | PrivateMode:
        if self.exact:
            min_count = DEFAULT_MIN_COUNT if self.min_count is None else self.min_count
            return ExactMode(min_count, resolve_ranking(self.ranking or "average"), self.pairs)
        epsilon = check_epsilon(DEFAULT_EPSILON if self.epsilon is None else self.epsilon)
        return PrivateMode(epsilon, check_delta(DEFAULT_DELTA if self.delta is None else self.delta), scale, preview)


def publish(
    ratings: Source | None,
    seller: str,
    *,
    out: PathLike | None = None,
    events: Source | None = None,
    catalog: Source | None = None,
    products: Source | None = None,
    mapping: Source | Sequence[Source] | None = None,
    unmatched: PathLike | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    exact: bool = False,
    min_count: int | None = None,
    ranking: str | Ranking | None = None,
    pairs: bool = False,
    preview: bool = False,
    ledger: PathLike | None = None,
    new_ledger: bool = False,
    scale: ScaleLike = None,
    step: float | None = None,
    columns: ColumnsLike = None,
    event_columns: ColumnsLike = None,
    item_column: str | None = None,
) -> Publication:
    """Figures per item from a seller's reviews and orders: differentially private over `catalog`, unless `exact`.

    `unmatched` names a file for the products that did not match. A `preview` draws no noise and records nothing.
    """
    protection = Protection(exact, epsilon, delta, min_count, ranking, pairs)
    protection.check(catalog)
    files = ProductFiles(catalog, products, mapping, item_column)
    refuse_overwriting(
        out, [ratings, events, unmatched, ledger or seller_ledger_path(seller_name(seller)), *files.sources]
    )
    check_publication_place(out)
    data = read_seller_data(ratings, events, files, scale, step, columns, event_columns)
    data.matches.save_unmatched(unmatched)
    return release(data, seller, protection, out=out, ledger=ledger, new_ledger=new_ledger, preview=preview)


def release(
    data: SellerData,
    seller: str,
    protection: Protection,
    *,
    out: PathLike | None = None,
    ledger: PathLike | None = None,
    new_ledger: bool = False,
    preview: bool = False,
) -> Publication:
    seller, scale = seller_name(seller), data.ratings.scale
    mode = protection.mode(scale, preview)
    terms = {"seller": seller.casefold(), "scale": f"{scale} by {scale.step:g}", "customer key": data.customer_key}
    with hold_ledger(ledger or seller_ledger_path(seller), fresh=new_ledger) as held:
        if not new_ledger:
            _check_continues(held, out)
        book = held.ledger
        book.hold_to(mode.terms | terms)
        rematched = _record(book, "matching", data.fingerprint)
        with task("Publishing"):
            counted = mode.update(book, data.ratings, data.listed, today(), data.picks, rematched)
        # A file that lists other items is another release, even if no figure moved.
        changed = _record(book, "listing", "\n".join(data.listed or ())) or counted or (rematched and protection.exact)
        book.release += changed
        publication = _from_ledger(seller, scale, mode, book, data.listed)
        if preview:
            return _as_preview(publication, undrawn=counted, new=new_ledger or not held.path.exists())
        check_items(publication)
        if changed:
            held.commit()
        if out is not None:
            publication.save(out)
    if not len(data.ratings) + len(data.picks or ()):
        log.warning("Nothing was counted. Check the export, and that its products match the catalogue.")
    _advise(publication, book, mode, changed=changed)
    return publication


def _as_preview(publication: Publication, *, undrawn: bool, new: bool) -> Publication:
    """Noisy figures that are yet to be drawn are null, and a ledger that is yet to be started has no id."""

    def shown(rows: pl.DataFrame) -> pl.DataFrame:
        hidden = [name for name in ("weight", "sum") if undrawn and name in rows.columns]
        return rows.with_columns(pl.lit(None, pl.Float64).alias(name) for name in hidden)

    picks = None if publication.picks is None else shown(publication.picks)
    privacy = publication.privacy.model_copy(update={"ledger": None} if new else {})
    return replace(publication, privacy=privacy, items=shown(publication.items), picks=picks, is_preview=True)


def _check_continues(held: HeldLedger, out: PathLike | None) -> None:
    """An earlier publication at `out` proves which ledger, and how recent a one, this run must have."""
    if out is None or not Path(out).exists() or FORMAT.encode() not in read_start(out):
        return
    earlier = read_publication(out).privacy
    if not isinstance(earlier, Ledgered) or earlier.ledger is None:
        return
    if earlier.ledger != held.ledger.id or (earlier.release or 0) > held.ledger.release:
        state = "missing" if not held.path.exists() else "older" if earlier.ledger == held.ledger.id else "another one"
        raise HushrecError(
            f"{out} is release {earlier.release} of the ledger {earlier.ledger}, but {held.path} is {state}. Going on "
            "could count customers twice. Restore that ledger or name it with --ledger. --new-ledger starts afresh, "
            "and the new file then says that earlier releases are not covered."
        )


def _record(ledger: Ledger, name: str, text: str) -> bool:
    """Keep a digest of `text`, and say whether it differs from the last."""
    digest = str(ledger.pseudonyms([text])[0])
    changed = ledger.records.get(name) != digest
    ledger.records[name] = digest
    return changed


def _from_ledger(
    seller: str, scale: Scale, mode: ExactMode | PrivateMode, ledger: Ledger, listed: Ids | None
) -> Publication:
    def listed_only(rows: pl.DataFrame) -> pl.DataFrame:
        return rows if listed is None else rows.filter(pl.col("item").is_in(listed.names))

    items, picks, pairs = listed_only(mode.released(ledger)), mode.released_picks(ledger), None
    picks = None if picks is None else listed_only(picks)
    if isinstance(mode, ExactMode) and mode.pairs:
        shown = pl.concat(rows["item"] for rows in (items, picks) if rows is not None).implode()
        pairs = mode.released_pairs(ledger).filter(pl.all_horizontal(pl.col("item", "other").is_in(shown)))
    origin = {
        "ledger": ledger.id,
        "release": ledger.release,
        "earlier_releases_covered": ledger.earlier_releases_covered,
    }
    return Publication(seller, scale.bounds, mode.promise(ledger).model_copy(update=origin), items, pairs, picks)


def _advise(publication: Publication, ledger: Ledger, mode: ExactMode | PrivateMode, *, changed: bool) -> None:
    privacy, items = publication.privacy, publication.items
    if not isinstance(privacy, Private) or isinstance(mode, ExactMode):
        if publication.customer_counts().is_empty():
            log.warning("No item has enough ratings yet, so the publication is empty.")
        elif not changed:
            log.info("No item has enough new raters, so the figures are those of the last release.")
        return
    log.info(
        "%sNew customers are next counted on %s.",
        "" if changed else "The figures are unchanged. ",
        next_release(ledger),
    )
    if privacy.epsilon > mode.epsilon:
        log.warning("The file states epsilon %g, the largest that this ledger has used.", privacy.epsilon)
    clear = len(publication.customer_counts())
    if 2 * clear < len(items):
        log.warning(
            "Your figures are mostly noise: %s of %s items stand clear of it. They are safe to send, and still help "
            "a little when added to other sellers'. More customers, or a catalogue cut down to the items that you "
            "list, would make them more useful.",
            f"{clear:,}",
            f"{len(items):,}",
        )
