"""Representative users (Ramos, Boratto and Marras, 2025): each seller becomes one user who rates its items."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from hushrec.arrays import Doubles
from hushrec.data.ids import Ids
from hushrec.data.scale import Scale
from hushrec.models.rows import Rows
from hushrec.publication import Private, Publication

_ITEM_VARIANCE = 0.25  # how much items truly differ, on the range 1 to 5


def representative_users(publications: Sequence[Publication], items: Ids, scale: Scale, mean: float) -> Rows:
    """A row per seller: each ranking rounded to the marketplace's nearest level, halves up, on the range 1 to 5.

    They are rows and have no ids, so they can neither collide with a shopper nor appear in a result.
    """
    columns, values = [np.zeros(0, np.int32)], [np.zeros(0)]
    for publication in publications:
        figures = publication.clear_of_noise()
        rankings = scale.from_standard(_rankings(publication, figures, mean))
        columns.append(items.find(figures["item"].to_list()))
        values.append(scale.to_standard(scale.nearest_level(rankings)))
    starts = np.cumsum([len(part) for part in columns])
    return Rows(starts, np.concatenate(columns), np.concatenate(values).astype(np.float32), len(items))


def _rankings(publication: Publication, figures: pl.DataFrame, mean: float) -> Doubles:
    """On the range 1 to 5. A private figure is shrunk toward the marketplace's mean by its stated noise."""
    if not isinstance(publication.privacy, Private):
        return Scale.of(publication.scale).to_standard(figures["rating"].to_numpy())
    weight, total, variance = (figures[name].to_numpy() for name in ("weight", "sum", "variance"))
    unit = publication.standard_unit
    return np.asarray(mean + unit * total * weight / (weight**2 + variance * unit**2 / _ITEM_VARIANCE))
