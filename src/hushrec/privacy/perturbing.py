"""Turning a shopper's ratings into reports, each drawn once and for all."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from hushrec.arrays import Array
from hushrec.data.columns import ColumnsLike
from hushrec.data.ids import IdColumn, Ids
from hushrec.data.ratings import Ratings, read_true_ratings, stack_ids, without_repeats
from hushrec.data.reading import Source
from hushrec.data.scale import Scale, ScaleLike
from hushrec.data.writing import save_table
from hushrec.errors import HushrecError
from hushrec.files import PathLike, check_writable, refuse_overwriting
from hushrec.privacy.budget import check_epsilon
from hushrec.privacy.keys import canonical
from hushrec.privacy.ledger import Ledger, hold_ledger, reports_ledger_path
from hushrec.privacy.mechanisms import choose_mechanism
from hushrec.privacy.reports import draw_reports

log = logging.getLogger(__name__)

_ID_COLUMNS = ("users", "items", "mechanisms")


def perturb(
    ratings: Source,
    epsilon: float,
    *,
    out: PathLike | None = None,
    mechanism: str = "auto",
    ledger: PathLike | None = None,
    new_ledger: bool = False,
    scale: ScaleLike = None,
    step: float | None = None,
    columns: ColumnsLike = None,
) -> pl.DataFrame:
    """`user,item,report,mechanism`, each report epsilon-locally private. One made before is given again unchanged."""
    check_epsilon(epsilon)
    ledger = ledger or reports_ledger_path()
    refuse_overwriting(out, [ratings, ledger])
    check_writable(out)
    true = read_true_ratings(ratings, scale, step=step, columns=columns)
    if not len(true):
        raise HushrecError("There are no ratings to perturb. Give a file with rows of user, item, rating.")
    chosen = choose_mechanism(mechanism, epsilon, true.scale)
    _note_rounding(true)
    keyed = replace(true, users=canonical(true.users), items=canonical(true.items))
    respelled = keyed.users is not true.users or keyed.items is not true.items
    distinct = without_repeats(keyed) if respelled else true

    with hold_ledger(ledger, fresh=new_ledger) as held:
        held.ledger.hold_to({"mode": "reports", "scale": str(true.scale)})
        if not len(held.ledger.records) and out is not None and Path(out).exists() and not new_ledger:
            log.warning("%s exists, but the ledger is new. If it held reports that you sent, do not send these.", out)
        stored = stored_reports(held.ledger, true.scale)
        places = _places(distinct, stored)
        new = places < 0
        if new.any():
            drawn = draw_reports(distinct if new.all() else distinct.take(new), chosen)
            places[new] = len(stored) + np.arange(len(drawn))
            stored = _appended(stored, drawn)
            held.ledger.records = _records(stored)
            held.ledger.release += 1
            held.commit()

    assert stored.mechanisms is not None
    places = places[keyed.places_in(distinct)] if respelled else places
    named = stored.mechanisms.take(places)
    log.info("Drew %s new reports, and gave %s earlier ones again.", f"{new.sum():,}", f"{(~new).sum():,}")
    if other := np.count_nonzero(named.codes != named.ids.find([chosen.name])[0]):
        log.warning("%s earlier reports keep the epsilon and mechanism that they were drawn with.", f"{other:,}")
    reports = replace(true, values=stored.values[places], stamps=None, mechanisms=named).to_frame()
    if out is not None:
        save_table(reports, out)
    return reports


def _note_rounding(ratings: Ratings) -> None:
    scale = ratings.scale
    if (np.abs(scale.nearest_level(ratings.values) - ratings.values) > scale.step * 1e-6).any():
        log.info("Ratings between levels go to the nearest. The levels are %g apart; --step changes that.", scale.step)


def stored_reports(ledger: Ledger, scale: Scale) -> Ratings:
    """Every report ever drawn, in the order of drawing."""
    records = ledger.records
    users, items, mechanisms = (
        IdColumn(Ids(records.get(f"{name}.ids", [])), records.get(name, np.zeros(0, np.int32)).astype(np.int32))
        for name in _ID_COLUMNS
    )
    return Ratings(users, items, records.get("reports", np.zeros(0)), scale, mechanisms=mechanisms)


def _records(stored: Ratings) -> dict[str, object]:
    records: dict[str, object] = {"reports": stored.values}
    for name in _ID_COLUMNS:
        column = getattr(stored, name)
        records |= {name: column.codes.astype(np.min_scalar_type(len(column.ids))), f"{name}.ids": column.ids.names}
    return records


def _appended(stored: Ratings, drawn: Ratings) -> Ratings:
    if not len(stored):
        return drawn
    users, items, mechanisms = (stack_ids([getattr(stored, name), getattr(drawn, name)]) for name in _ID_COLUMNS)
    return Ratings(users, items, np.append(stored.values, drawn.values), stored.scale, mechanisms=mechanisms)


def _places(ratings: Ratings, stored: Ratings) -> Array:
    """Where each rating's pair is among the stored reports, or -1."""
    rows = stored.places_in(ratings)
    found = np.flatnonzero(rows >= 0)
    places = np.full(len(ratings), -1)
    places[rows[found]] = found
    return places
