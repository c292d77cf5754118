"""From ratings and publications to a Recommender."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from hushrec import models
from hushrec.arrays import Floats
from hushrec.data.catalog import Catalog, read_catalog
from hushrec.data.columns import ColumnsLike
from hushrec.data.events import STRENGTH
from hushrec.data.ids import Ids
from hushrec.data.ratings import Ratings
from hushrec.data.reading import Source
from hushrec.data.scale import Scale, ScaleLike
from hushrec.errors import HushrecError, quote
from hushrec.market.basis import Basis
from hushrec.market.evidence import weigh_publications
from hushrec.market.features import item_features
from hushrec.market.gathering import PublicationsLike, gather_publications
from hushrec.market.indexing import Census, joined_ids, training_set
from hushrec.market.recommender import Recommender
from hushrec.market.representatives import representative_users
from hushrec.market.state import SellerSummary, State, Summary
from hushrec.models import Fitted, Model, TrainingSet
from hushrec.models.feedback import Feedback
from hushrec.models.protocol import LIKED, can
from hushrec.models.threads import starting_numba
from hushrec.privacy.readers import Readers
from hushrec.publication import Publication
from hushrec.settings import Settings

log = logging.getLogger(__name__)

_GENERAL_SHRINKAGE = 10


class Diverged(HushrecError):
    """Training ended in numbers that are not finite."""


def check_seed(seed: int) -> None:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise HushrecError(f"--seed must be a whole number from 0 up, not {quote(seed)}.")


def train(
    ratings: Source | Sequence[Source] | None = None,
    model: str | Model = models.DEFAULT_MODEL,
    *,
    events: Source | None = None,
    publications: PublicationsLike = (),
    items: Source | None = None,
    seed: int = 0,
    settings: Mapping[str, object] | None = None,
    scale: ScaleLike = None,
    step: float | None = None,
    columns: ColumnsLike = None,
    event_columns: ColumnsLike = None,
    item_column: str | None = None,
    cluster: str | None = None,
) -> Recommender:
    """Train on the marketplace's ratings (one source or a list), its events, and what its sellers published.

    With `cluster`, the address of a Dask scheduler, the sources are files or folders that its workers can read.
    """
    chosen = models.resolve(model, settings)
    check_seed(seed)
    if events is not None and not can(chosen, "reads_evidence"):
        raise HushrecError(
            f"{models.name_of(chosen)} learns from ratings only. Use --model auto, or leave out --events."
        )
    if cluster is not None and not can(chosen, "runs_on_cluster"):
        raise HushrecError(f"{models.name_of(chosen)} does not run on a cluster. Use --model auto or baseline.")
    published = gather_publications(publications)
    with _feedback(ratings, events, Readers(scale, step, columns, event_columns), cluster) as feedback:
        own = Census.of(feedback)
        if not len(own.users):
            raise HushrecError(
                "There are no ratings to train on. Give a file with rows of user, item, rating, or --events FILE."
            )
        catalog = None if items is None else read_catalog(items, item_column=item_column, known=own.items)
        return _trained(chosen, feedback, own, published, catalog, int(seed))


@contextmanager
def _feedback(ratings: Source, events: Source, readers: Readers, cluster: str | None) -> Iterator[Feedback]:
    if cluster is None:
        with starting_numba():
            own = Ratings.none(readers.declared) if ratings is None else readers.ratings(ratings, keep_times=False)
            acts = Ratings.none(STRENGTH) if events is None else readers.events(events)
        yield Feedback(own, acts)
        return
    from hushrec.cluster.loading import SpreadFeedback
    from hushrec.cluster.workers import connect

    with connect(cluster) as workers:
        yield SpreadFeedback(workers, ratings, events, readers)


def _trained(
    chosen: Model, feedback: Feedback, own: Census, published: list[Publication], catalog: Catalog | None, seed: int
) -> Recommender:
    weighs, picked = can(chosen, "reads_evidence"), own.items
    told = (publication.customer_counts() if weighs else publication.clear_of_noise() for publication in published)
    listed = Ids.of(chain.from_iterable(rows["item"].to_list() for rows in told))
    index = joined_ids(picked, listed, *([catalog.items] if catalog else []))
    details = catalog.details_for(index) if catalog else pl.DataFrame()

    features = item_features(details) if can(chosen, "reads_content") else None
    data = replace(training_set(feedback, own, index), features=features, liked=_liked(own.scale))
    seen = data.by_user
    if weighs:
        evidence, sellers = weigh_publications(published, index, data)
        data = replace(data, evidence=evidence)
    else:
        data, sellers = _with_representatives(data, published, index, own.scale)
    fitted = _fit(chosen, data, seed)
    seen = data.history if weighs else seen

    item_basis = np.full(len(index), Basis.MEAN, np.uint8)
    if data.features is not None:
        item_basis[data.features.counts > 0] = Basis.CONTENT
    item_basis[index.find(listed)] = Basis.SELLERS
    item_basis[index.find(picked)] = Basis.PERSONAL
    if len(listed) and (picked.find(listed) < 0).all():
        log.warning("No published item has a rating here. Check that sellers publish with the marketplace's catalogue.")
    summary = Summary(
        model=models.name_of(chosen),
        settings=chosen.model_dump(mode="json") if isinstance(chosen, Settings) else {},
        seed=seed,
        scale=own.scale.bounds,
        step=own.scale.step,
        mean=data.mean,
        ratings=own.ratings,
        events=own.events,
        reports=own.reports,
        sellers=sellers,
    )
    general = fitted.general_scores()
    general = _shrunk_means(data) if general is None else general
    return Recommender(
        State(summary, fitted, own.users, index, seen.starts, seen.gathered_columns, item_basis, general, details)
    )


def _liked(scale: Scale) -> float:
    levels = scale.to_standard(scale.levels)
    return float(levels[levels >= LIKED - 1e-9][0] - (levels[1] - levels[0]) / 2)


def _with_representatives(
    data: TrainingSet, published: list[Publication], index: Ids, scale: Scale
) -> tuple[TrainingSet, list[SellerSummary]]:
    if not published:
        return data, []
    rows = representative_users(published, index, scale, data.mean)
    sellers = [
        SellerSummary(seller=publication.seller, mode=publication.privacy.mode, items=count)
        for publication, count in zip(published, rows.counts.tolist(), strict=True)
    ]
    return replace(data, by_user=data.by_user.stacked(rows), representatives=len(rows), reliability=None), sellers


def _fit(model: Model, data: TrainingSet, seed: int) -> Fitted:
    fitted = model.fit(data, seed)
    if not isinstance(fitted, Fitted):
        raise HushrecError(f"{type(model).__name__}.fit must return a subclass of hushrec.models.Fitted.")
    if fitted.kind and not all(np.isfinite(array).all() for array in fitted.arrays().values()):
        raise Diverged(f"Training {models.name_of(model)} diverged, so there is no model. Lower its rate.")
    return fitted


def _shrunk_means(data: TrainingSet) -> Floats:
    sums = data.by_user.column_sums() + _GENERAL_SHRINKAGE * data.mean
    return np.asarray(sums / (data.item_counts + _GENERAL_SHRINKAGE), np.float32)
