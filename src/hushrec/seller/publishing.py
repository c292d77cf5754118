"""Publishing: check everything, then record the release in the ledger, and only then let it out."""

import logging
from datetime import UTC, date, datetime
from pathlib import Path

import polars as pl

from hushrec.data.columns import ColumnsLike
from hushrec.data.ids import Ids
from hushrec.data.ratings import RATINGS
from hushrec.data.reading import Source
from hushrec.data.scale import Scale, ScaleLike
from hushrec.errors import HushrecError
from hushrec.files import PathLike, check_writable, read_start, refuse_overwriting, same_file
from hushrec.privacy.budget import DEFAULT_DELTA, DEFAULT_EPSILON, check_delta, check_epsilon
from hushrec.privacy.keys import key_kind
from hushrec.privacy.ledger import HeldLedger, Ledger, hold_ledger, seller_ledger_path
from hushrec.progress import task
from hushrec.publication import FORMAT, Ledgered, Private, Publication, check_items, read_publication, seller_name
from hushrec.seller.exact import DEFAULT_MIN_COUNT, ExactMode
from hushrec.seller.inputs import in_catalog, read_public_catalog, read_seller_ratings
from hushrec.seller.private import PrivateMode, next_release
from hushrec.seller.rankings import Ranking, resolve_ranking

log = logging.getLogger(__name__)


def today() -> date:
    return datetime.now(UTC).date()


def publish(
    ratings: Source,
    seller: str,
    *,
    out: PathLike | None = None,
    catalog: Source | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    exact: bool = False,
    min_count: int | None = None,
    ranking: str | Ranking | None = None,
    pairs: bool = False,
    ledger: PathLike | None = None,
    new_ledger: bool = False,
    scale: ScaleLike = None,
    step: float | None = None,
    columns: ColumnsLike = None,
    item_column: str | None = None,
) -> Publication:
    """Figures per item from a seller's ratings: differentially private over `catalog`, unless `exact`."""
    seller = seller_name(seller)
    if exact and (epsilon is not None or delta is not None):
        raise HushrecError(
            "--exact adds no noise, so --epsilon and --delta would promise nothing. Choose one or the other."
        )
    if not exact and (pairs or min_count is not None or ranking not in (None, "average")):
        raise HushrecError("--min-count, --ranking and --pairs go with --exact only. A private publication has none.")
    if not exact and catalog is None:
        raise HushrecError(
            "A private publication needs --catalog FILE, the marketplace's public list of items, so that the file "
            "does not show which items were rated. Ask the marketplace for it."
        )
    ledger = ledger or seller_ledger_path(seller)
    refuse_overwriting(out, [ratings, catalog, ledger])
    check_writable(out)
    own = read_seller_ratings(ratings, scale, step, columns)
    if catalog is ratings or same_file(catalog, ratings):
        raise HushrecError("The ratings cannot be their own catalogue: that would show which items were rated.")
    named = RATINGS.choosing(columns).chosen
    listed = read_public_catalog(
        catalog, item_column, own.scale, [named[role] for role in ("user", "rating") if role in named]
    )
    mode = _mode(own.scale, exact, epsilon, delta, min_count, ranking, pairs)
    terms = {
        "seller": seller.casefold(),
        "scale": f"{own.scale} by {own.scale.step:g}",
        "customer key": key_kind(own.users.ids),
    }
    own = own.take(in_catalog(own.items, listed))

    with hold_ledger(ledger, fresh=new_ledger) as held:
        if not new_ledger:
            _check_continues(held, out)
        held.ledger.hold_to(mode.terms | terms)
        with task("Publishing"):
            changed = mode.update(held.ledger, own, listed, today())
        changed |= _relist(held.ledger, listed)
        held.ledger.release += changed
        publication = _from_ledger(seller, own.scale, mode, held.ledger, listed)
        check_items(publication)
        if changed:
            held.commit()
        if out is not None:
            publication.save(out)
    if not len(own) and not len(held.ledger.records.get("customers", ())):
        log.warning("No rating was counted. Check the export and the catalogue, then run again with --new-ledger.")
    _advise(publication, held.ledger, mode, changed=changed)
    return publication


def _mode(
    scale: Scale,
    exact: bool,
    epsilon: float | None,
    delta: float | None,
    min_count: int | None,
    ranking: str | Ranking | None,
    pairs: bool,
) -> ExactMode | PrivateMode:
    if exact:
        return ExactMode(
            DEFAULT_MIN_COUNT if min_count is None else min_count, resolve_ranking(ranking or "average"), pairs
        )
    return PrivateMode(
        check_epsilon(DEFAULT_EPSILON if epsilon is None else epsilon),
        check_delta(DEFAULT_DELTA if delta is None else delta),
        scale,
    )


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


def _relist(ledger: Ledger, listed: Ids | None) -> bool:
    """A file that lists other items is another release, even if no figure moved."""
    listing = "all" if listed is None else str(ledger.pseudonyms(["\n".join(listed)])[0])
    changed = ledger.records.get("listing") != listing
    ledger.records["listing"] = listing
    return changed


def _from_ledger(
    seller: str, scale: Scale, mode: ExactMode | PrivateMode, ledger: Ledger, listed: Ids | None
) -> Publication:
    items = mode.released(ledger)
    if listed is not None:
        items = items.filter(pl.col("item").is_in(listed.names))
    pairs = None
    if isinstance(mode, ExactMode) and mode.pairs:
        pairs = mode.released_pairs(ledger).filter(
            pl.all_horizontal(pl.col("item", "other").is_in(items["item"].implode()))
        )
    origin = {
        "ledger": ledger.id,
        "release": ledger.release,
        "earlier_releases_covered": ledger.earlier_releases_covered,
    }
    return Publication(seller, scale.bounds, mode.promise(ledger).model_copy(update=origin), items, pairs)


def _advise(publication: Publication, ledger: Ledger, mode: ExactMode | PrivateMode, *, changed: bool) -> None:
    privacy, items = publication.privacy, publication.items
    if not isinstance(privacy, Private) or isinstance(mode, ExactMode):
        if items.is_empty():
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
    clear = len(publication.clear_of_noise())
    if 2 * clear < len(items):
        log.warning(
            "Your figures are mostly noise: %s of %s items stand clear of it. They are safe to send, and still help "
            "a little when added to other sellers'. More customers, or a catalogue cut down to the items that you "
            "list, would make them more useful.",
            f"{clear:,}",
            f"{len(items):,}",
        )
