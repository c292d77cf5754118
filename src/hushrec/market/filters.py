"""Which items a list may hold."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

import numpy as np
import polars as pl

from hushrec.arrays import UNKNOWN, Array, Codes, Floats, Mask
from hushrec.data.catalog import item_list
from hushrec.data.columns import simplify
from hushrec.data.ids import IdColumn, IdsLike
from hushrec.errors import HushrecError, quote, quote_some
from hushrec.files import PathLike
from hushrec.market.basis import Basis
from hushrec.market.state import State
from hushrec.models.rows import Rows
from hushrec.models.simd import aligned_zeros
from hushrec.models.threads import kernel

log = logging.getLogger(__name__)


class FilterOptions(TypedDict, total=False):
    only: IdsLike | PathLike | None
    """List nothing but these items: ids, or a frame or Path with an item column."""
    exclude: IdsLike | PathLike | None
    """Never list these."""
    where: Mapping[str, IdsLike] | None
    """For each catalogue column, the value or values that an item must have."""
    max_per: Mapping[str, int] | None
    """For each catalogue column, the most items in a list that may share a value."""
    within: "Filter | None"
    """A filter made earlier, which the others narrow."""


@dataclass(frozen=True)
class Filter:
    allowed: Mask
    groups: Rows
    """For each item, the capped groups that it is in."""
    caps: Array
    """The most items that a list may have from each group."""

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.allowed))

    @cached_property
    def barred(self) -> Floats:
        barred = aligned_zeros(1, len(self.allowed))
        barred[:] = -np.inf
        barred[0, : len(self.allowed)][self.allowed] = 0
        return barred


def build_filter(
    state: State,
    only: IdsLike | PathLike | None = None,
    exclude: IdsLike | PathLike | None = None,
    where: Mapping[str, IdsLike] | None = None,
    max_per: Mapping[str, int] | None = None,
    within: Filter | None = None,
) -> Filter:
    if within and only is None and exclude is None and not where and not max_per:
        return within
    known = state.item_basis != Basis.MEAN
    allowed = known & (within.allowed if within else True)
    if only is not None:
        listed = item_list(only, state.items)
        codes = state.items.find(listed)
        usable = (codes >= 0) & known[codes]
        if not usable.all():
            log.warning(
                "Left out candidates that the model does not know: %s.",
                quote_some(listed.pick(np.flatnonzero(~usable))),
            )
        allowed &= np.bincount(codes[usable], minlength=len(allowed)) > 0
    if exclude is not None:
        codes = state.items.find(item_list(exclude, state.items))
        allowed[codes[codes >= 0]] = False
        if len(codes) and (codes < 0).all():
            log.warning("None of the excluded items is in the model. Check that they have the same ids.")
    if not all(isinstance(option, Mapping | None) for option in (where, max_per)):
        raise HushrecError('where and max_per map a column to a value, as in {"category": "garden"}.')
    for name, values in (where or {}).items():
        allowed &= _matching(_detail(state, name, "--where"), IdColumn.of(values).ids)

    if within and not max_per:
        return Filter(allowed, within.groups, within.caps)
    caps: Array = np.zeros(0, np.int64)
    rows, groups = [caps], [caps]
    if within:
        caps, rows, groups = within.caps, [within.groups.owners], [within.groups.columns]
    for name, cap in (max_per or {}).items():
        if not isinstance(cap, int | np.integer) or cap < 1:
            raise HushrecError(f"--max-per {name} needs a whole number from 1 up, not {quote(cap)}.")
        members = _parts(_detail(state, name, "--max-per")).to_frame("value").with_row_index().explode("value")
        members = members.filter(pl.col("value") != "").unique()
        labels = IdColumn.of(members["value"])
        rows.append(members["index"].to_numpy())
        groups.append(labels.codes + len(caps))
        caps = np.append(caps, np.full(len(labels.ids), min(cap, len(allowed))))
    owners, joined = np.concatenate(rows), np.concatenate(groups)
    order = np.argsort(owners)
    return Filter(allowed, Rows.from_sorted(owners[order], joined[order], order, (len(allowed), len(caps))), caps)


def _parts(cells: pl.Series) -> pl.Series:
    """A cell such as `a|b` has both values."""
    return cells.str.normalize("NFC").str.to_lowercase().str.split("|").list.eval(pl.element().str.strip_chars())


def _detail(state: State, name: str, option: str) -> pl.Series:
    columns = state.details.columns
    for column in columns:
        if simplify(column) == simplify(name):
            return state.details[column]
    known = f"The model has {quote_some(columns, 12)}." if columns else "Train with --items FILE to give it some."
    raise HushrecError(f"{option} names the item column {quote(name)}, which the model does not have. {known}")


def _matching(cells: pl.Series, values: Iterable[str]) -> Mask:
    """A cell matches as a whole or by one of its `|`-separated parts, in any letter case."""
    wanted = [value.lower() for value in values]
    whole = cells.str.normalize("NFC").str.to_lowercase().is_in(wanted)
    matches = (whole | _parts(cells).list.eval(pl.element().is_in(wanted)).list.any()).fill_null(False)
    if not matches.any():
        log.warning("No item has %s in the column %s.", quote_some(wanted), quote(cells.name))
    return matches.to_numpy()


@kernel
def apply_caps(
    starts: Array, groups: Codes, caps: Array, items: Codes, scores: Floats, kept: Codes, kept_scores: Floats
) -> None:
    """Copy each sorted row, passing over items that are in a full group."""
    used = np.zeros(len(caps), np.int32)
    for row in range(len(items)):
        length = 0
        for place, item in enumerate(items[row]):
            if item == UNKNOWN or length == kept.shape[1]:
                break
            own, fits = groups[starts[item] : starts[item + 1]], True
            for group in own:
                fits = fits and used[group] < caps[group]
            if fits:
                kept[row, length], kept_scores[row, length] = item, scores[row, place]
                length += 1
                for group in own:
                    used[group] += 1
        for item in kept[row, :length]:
            for group in groups[starts[item] : starts[item + 1]]:
                used[group] = 0
