"""Reports: all that leaves a shopper who asked for privacy. In memory they are Ratings that name their mechanism."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hushrec.arrays import Array
from hushrec.data.columns import ColumnsLike
from hushrec.data.ids import IdColumn
from hushrec.data.ratings import RATINGS, Ratings, merge, ratings_from, read_true_ratings, usable_ratings
from hushrec.data.reading import Source, read_table, tables_in
from hushrec.data.scale import Scale, ScaleLike
from hushrec.data.table import Table
from hushrec.errors import HushrecError
from hushrec.privacy.mechanisms import Mechanism, mechanism_named

MOST_MECHANISMS = 200


def read_ratings(
    source: Source | Sequence[Source],
    scale: ScaleLike = None,
    *,
    step: float | None = None,
    columns: ColumnsLike = None,
    keep_times: bool = True,
) -> Ratings:
    """Read ratings, reports or both, from files or data frames.

    Ratings are `user,item,rating[,time]` on the declared scale: by default that of the reports, or else 1 to 5.
    """
    sources = tables_in(source)
    if not sources:
        raise HushrecError("There are no ratings. Give a file with rows of user, item, rating.")
    shape = RATINGS.choosing(columns)
    parts = [part if isinstance(part, Ratings) else read_table(part, shape) for part in sources]
    parts = [_reports_from(part) if isinstance(part, Table) and part.filled("mechanism") else part for part in parts]
    if scale is None:
        scale = next((part.scale for part in parts if isinstance(part, Ratings)), None)
    declared = Scale.of(scale, step)
    return merge(
        [
            ratings_from(part, declared, keep_times=keep_times or len(parts) > 1)
            if isinstance(part, Table)
            else read_true_ratings(part, scale, step=step, reports=True)
            for part in parts
        ]
    )


def scale_of_reports(source: Source, columns: ColumnsLike = None) -> Scale | None:
    """None for a table without reports."""
    table = read_table(source, RATINGS.choosing(columns))
    return _reports_from(table).scale if table.filled("mechanism") else None


def _reports_from(table: Table) -> Ratings:
    """Rows with an empty mechanism are clear ratings."""
    named = table.ids("mechanism")
    if len(named.ids) > MOST_MECHANISMS:
        raise HushrecError(f"{table.name} names more than the limit of {MOST_MECHANISMS} mechanisms.")
    report_role = "report" if "report" in table.roles else "rating"
    values, blank = table.numbers(report_role, "a report")
    scale = None
    for code, name in enumerate(named.ids):
        rows = named.codes == code
        try:
            mechanism = mechanism_named(name)
        except HushrecError as error:
            raise table.error(int(rows.argmax()), "mechanism", str(error)) from None
        scale = scale or mechanism.scale
        table.refuse(rows & (scale.bounds != mechanism.scale.bounds), "mechanism", f"is not on the scale {scale}.")
        impossible = rows & ~blank
        impossible[impossible] = mechanism.columns_of(values[impossible]) < 0
        table.refuse(impossible, report_role, "is not a report of its mechanism. Use reports as perturb wrote them.")
    assert scale is not None
    if (clear := named.codes < 0).any():
        clear_values, clear_blank = table.ratings("rating", scale, among=clear)
        values, blank = np.where(clear, clear_values, values), np.where(clear, clear_blank, blank)
    return usable_ratings(table, Ratings(table.ids("user"), table.ids("item"), values, scale, mechanisms=named), blank)


def by_mechanism(ratings: Ratings) -> Iterator[tuple[Mechanism, Array]]:
    """Each mechanism in use, and the rows that it made."""
    if ratings.mechanisms is not None:
        for code, name in enumerate(ratings.mechanisms.ids):
            if len(rows := np.flatnonzero(ratings.mechanisms.codes == code)):
                yield mechanism_named(name), rows


def draw_reports(ratings: Ratings, mechanism: Mechanism, simulated: np.random.Generator | None = None) -> Ratings:
    """Replace each rating by a report. Only a simulation may pass a generator."""
    levels = ratings.scale.level_of(ratings.values)
    columns = mechanism.table.sample(levels) if simulated is None else mechanism.table.sample(levels, simulated.bytes)
    named = IdColumn.from_names([mechanism.name]).take(np.zeros(len(ratings), np.intp))
    return replace(ratings, values=mechanism.reports[columns], stamps=None, mechanisms=named)
