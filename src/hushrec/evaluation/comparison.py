"""Which model to run, what sellers add, and what local privacy would cost, on the user's own data."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from hushrec import models as known_models
from hushrec.data.catalog import read_catalog
from hushrec.data.columns import ColumnsLike
from hushrec.data.events import read_events
from hushrec.data.reading import Source
from hushrec.data.scale import ScaleLike
from hushrec.errors import HushrecError, quote
from hushrec.evaluation.checkpoints import Checkpoints
from hushrec.evaluation.comparison_report import ALONE, BESTSELLER, MEAN, comparison_report
from hushrec.evaluation.metrics import Tallies
from hushrec.evaluation.report import Report
from hushrec.evaluation.splits import SPLITS, make_folds
from hushrec.evaluation.trials import WITH_PAIRS, TrialData, all_pairs
from hushrec.files import PathLike
from hushrec.market.gathering import PublicationsLike, gather_publications
from hushrec.market.training import check_seed
from hushrec.models import Model
from hushrec.models.protocol import can
from hushrec.privacy.budget import check_epsilon
from hushrec.privacy.reports import read_ratings
from hushrec.progress import task

DEFAULT_MODELS = ("auto", "baseline", "svd")
DEFAULT_LOCAL_EPSILON = 2.0
_MOST_SELLERS = 1000
_FEWEST_ROWS, _FEWEST_USERS = 20, 5


def evaluate(
    ratings: Source | None = None,
    models: Sequence[str | Model] | str | Model | None = None,
    *,
    events: Source | None = None,
    publications: PublicationsLike = None,
    items: Source | None = None,
    out: PathLike | None = None,
    split: str = "random",
    folds: int = 5,
    seed: int = 0,
    simulate_sellers: int = 0,
    epsilon: float = DEFAULT_LOCAL_EPSILON,
    scale: ScaleLike = None,
    step: float | None = None,
    columns: ColumnsLike = None,
    event_columns: ColumnsLike = None,
    item_column: str | None = None,
) -> Report:
    """Measure models on held-out data, beside the mean and a bestseller list. `out` gets the report, and can resume."""
    check_seed(seed)
    published = gather_publications(publications)
    if not isinstance(simulate_sellers, int) or not 0 <= simulate_sellers <= _MOST_SELLERS:
        raise HushrecError(
            f"--simulate-sellers is a whole number up to {_MOST_SELLERS}, not {quote(simulate_sellers)}."
        )
    if simulate_sellers and (published or ratings is None):
        raise HushrecError("--simulate-sellers deals out the ratings, so it needs them, and no --publications.")
    if ratings is None and events is None:
        raise HushrecError("There is nothing to evaluate. Give a file of ratings, or --events FILE.")
    feedback = None if ratings is None else read_ratings(ratings, scale, step=step, columns=columns)
    acts = None if events is None else read_events(events, columns=event_columns)
    everything = all_pairs(feedback, acts)
    if everything.clear.sum() < _FEWEST_ROWS:
        raise HushrecError(
            f"An evaluation needs at least {_FEWEST_ROWS} true ratings or events. Reports cannot be tested on."
        )
    catalog = None if items is None else read_catalog(items, item_column=item_column, known=everything.items.ids)
    data = TrialData(everything, feedback, acts, catalog, published, simulate_sellers, check_epsilon(epsilon), seed)
    chosen = _named(models or (DEFAULT_MODELS if feedback else DEFAULT_MODELS[:1]))
    masks = make_folds(everything, split, folds, seed)
    tested = np.any([test for _, test in masks], axis=0) & everything.clear
    if len(np.unique(everything.users.codes[tested])) < _FEWEST_USERS:
        raise HushrecError(
            f"Fewer than {_FEWEST_USERS} users have a held-out row, which is too few to judge by. "
            "Use more data, or --split random."
        )
    if simulate_sellers and 2 * len(everything) / (simulate_sellers + 2) < _FEWEST_ROWS:
        raise HushrecError("So many --simulate-sellers would leave the marketplace almost no ratings. Use fewer.")

    options = (
        split,
        folds,
        seed,
        simulate_sellers,
        data.epsilon,
        [(part.seller, part.scale, part.privacy) for part in published],
    )
    tables = (
        feedback,
        acts,
        catalog and catalog.details,
        catalog and catalog.items.names,
        *(table for part in published for table in (part.items, part.picks, part.pairs)),
    )
    checkpoints = Checkpoints(out, (options, *tables))
    totals: dict[tuple[str, str], Tallies] = {}
    with task("Evaluating", folds * len(chosen)) as advance:
        for number, (training, test) in enumerate(masks):
            fold, settings = data.fold(number, training, test)
            _add(totals, (MEAN, ALONE), fold.score_mean())
            _add(totals, (BESTSELLER, ALONE), fold.score_bestsellers())
            for name, model in chosen.items():
                for setting, inputs in settings.items():
                    if setting == WITH_PAIRS and not can(model, "reads_evidence"):
                        continue
                    key = (number, name, setting, getattr(model, "__dict__", None))
                    _add(totals, (name, setting), checkpoints.get(key, partial(data.score, fold, model, inputs)))
                advance(1)

    given = f"{feedback or 'No ratings'}{f', and events for {len(acts):,} pairs' if acts else ''}"
    method = f"{given}. {f'{folds} folds' if folds > 1 else 'One fold'}: {SPLITS[split]}."
    report = comparison_report(totals, method, simulate_sellers)
    if out is not None:
        report.save(out)
    checkpoints.clear()
    return report


def _named(models: Sequence[str | Model] | str | Model) -> dict[str, Model]:
    named: dict[str, Model] = {}
    for given in models if isinstance(models, list | tuple) else [models]:
        model = known_models.resolve(given)  # type: ignore[arg-type]
        name = known_models.name_of(model)
        if named.get(name) != model:
            named[f"{name} ({len(named) + 1})" if name in (*named, MEAN, BESTSELLER) else name] = model
    return named


def _add(totals: dict[tuple[str, str], Tallies], key: tuple[str, str], tallies: Tallies) -> None:
    for metric, values in tallies.items():
        totals.setdefault(key, {})[metric] = totals.get(key, {}).get(metric, 0) + values
