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
    groups: Codes
    """A row per capped column, with each item's group or UNKNOWN."""
    caps: Array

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
    caps = dict(max_per or {})
    groups = np.empty((len(caps), len(allowed)), np.int32)
    for row, (name, cap) in enumerate(caps.items()):
        if not isinstance(cap, int | np.integer) or cap < 1:
            raise HushrecError(f"--max-per {name} needs a whole number from 1 up, not {quote(cap)}.")
        groups[row] = IdColumn.of(_detail(state, name, "--max-per").str.to_lowercase()).codes
    return Filter(allowed, groups, np.array([min(cap, len(allowed)) for cap in caps.values()], np.int64))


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
    cells = cells.str.normalize("NFC").str.to_lowercase()
    parts = cells.str.split("|").list.eval(pl.element().str.strip_chars().is_in(wanted)).list.any()
    matches = (cells.is_in(wanted) | parts).fill_null(False)
    if not matches.any():
        log.warning("No item has %s in the column %s.", quote_some(wanted), quote(cells.name))
    return matches.to_numpy()


@kernel
def apply_caps(groups: Codes, caps: Array, items: Codes, scores: Floats, kept: Codes, kept_scores: Floats) -> None:
    """Copy each sorted row, passing over items whose group is full."""
    used = np.zeros(groups.shape, np.int32)
    for row in range(len(items)):
        length = 0
        for place, item in enumerate(items[row]):
            fits = item != UNKNOWN and length < kept.shape[1]
            for column in range(len(caps)):
                fits = fits and (groups[column, item] == UNKNOWN or used[column, groups[column, item]] < caps[column])
            if fits:
                kept[row, length], kept_scores[row, length] = item, scores[row, place]
                length += 1
                for column in range(len(caps)):
                    used[column, groups[column, item]] += groups[column, item] != UNKNOWN
        for item in kept[row, :length]:
            for column in range(len(caps)):
                used[column, groups[column, item]] = 0
