"""From ratings and publications to a Recommender."""

import logging
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
import polars as pl

from hushrec import models
from hushrec.arrays import Floats
from hushrec.data.catalog import read_catalog
from hushrec.data.columns import ColumnsLike
from hushrec.data.ids import Ids
from hushrec.data.reading import Source
from hushrec.data.scale import ScaleLike
from hushrec.errors import HushrecError, quote
from hushrec.market.basis import Basis
from hushrec.market.denoising import expected_ratings
from hushrec.market.features import item_features
from hushrec.market.recommender import Recommender
from hushrec.market.representatives import representative_users
from hushrec.market.state import SellerSummary, State, Summary
from hushrec.models import Fitted, Model, Rows, TrainingSet
from hushrec.privacy.reports import by_mechanism, read_ratings
from hushrec.publication import PublicationsLike, gather_publications
from hushrec.settings import Settings

log = logging.getLogger(__name__)

_GENERAL_SHRINKAGE = 10


def train(
    ratings: Source | Sequence[Source],
    model: str | Model = models.DEFAULT_MODEL,
    *,
    publications: PublicationsLike = (),
    items: Source | None = None,
    seed: int = 0,
    settings: Mapping[str, object] | None = None,
    scale: ScaleLike = None,
    step: float | None = None,
    columns: ColumnsLike = None,
    item_column: str | None = None,
) -> Recommender:
    """Train on the marketplace's ratings (one source or a list) and on what its sellers published."""
    chosen = models.resolve(model, settings)
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise HushrecError(f"--seed must be a whole number from 0 up, not {quote(seed)}.")
    published = gather_publications(publications)
    own = read_ratings(ratings, scale, step=step, columns=columns)
    if not len(own):
        raise HushrecError("There are no ratings to train on. Give a file with at least one row of user, item, rating.")
    catalog = None if items is None else read_catalog(items, item_column=item_column, known=own.items.ids)

    listed = (publication.clear_of_noise()["item"].to_list() for publication in published)
    index = Ids.of(chain(own.items.ids, *listed, catalog.items if catalog else ()))
    index = own.items.ids if len(index) == len(own.items.ids) else index
    shape = (len(own.users.ids), len(index))
    rows = Rows.from_sorted(own.users.codes, own.items.codes_in(index), expected_ratings(own), shape)
    representatives = representative_users(published, index, own.scale, float(rows.values.mean(dtype=np.float64)))
    details = catalog.details_for(index) if catalog else pl.DataFrame()
    features = item_features(details) if getattr(chosen, "reads_content", False) else None
    data = TrainingSet(rows.stacked(representatives) if published else rows, len(representatives), features)
    fitted = _fit(chosen, data, int(seed))

    item_basis = np.full(len(index), Basis.MEAN, np.uint8)
    if features is not None:
        item_basis[features.counts > 0] = Basis.CONTENT
    item_basis[representatives.columns] = Basis.SELLERS
    item_basis[index.find(own.items.ids)] = Basis.PERSONAL
    if len(representatives.columns) and (item_basis[representatives.columns] == Basis.SELLERS).all():
        log.warning("No published item has a rating here. Check that sellers publish with the marketplace's catalogue.")
    summary = Summary(
        model=models.name_of(chosen),
        settings=chosen.model_dump(mode="json") if isinstance(chosen, Settings) else {},
        seed=int(seed),
        scale=own.scale.bounds,
        step=own.scale.step,
        mean=data.mean,
        ratings=int(own.clear.sum()),
        reports={mechanism.name: len(made) for mechanism, made in by_mechanism(own)},
        sellers=[
            SellerSummary(seller=publication.seller, mode=publication.privacy.mode, items=count)
            for publication, count in zip(published, representatives.counts.tolist(), strict=True)
        ],
    )
    seen = (rows.starts, rows.columns)
    return Recommender(State(summary, fitted, own.users.ids, index, *seen, item_basis, _shrunk_means(data), details))


def _fit(model: Model, data: TrainingSet, seed: int) -> Fitted:
    fitted = model.fit(data, seed)
    if not isinstance(fitted, Fitted):
        raise HushrecError(f"{type(model).__name__}.fit must return a subclass of hushrec.models.Fitted.")
    if fitted.kind and not all(np.isfinite(array).all() for array in fitted.arrays().values()):
        raise HushrecError(f"Training {models.name_of(model)} diverged, so there is no model. Lower its rate.")
    return fitted


def _shrunk_means(data: TrainingSet) -> Floats:
    sums = np.bincount(data.items, data.values, data.n_items) + _GENERAL_SHRINKAGE * data.mean
    return np.asarray(sums / (data.item_counts + _GENERAL_SHRINKAGE), np.float32)
