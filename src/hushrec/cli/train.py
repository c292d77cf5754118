import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import hushrec
from hushrec.assignments import assignments
from hushrec.cli import options
from hushrec.files import check_writable, refuse_overwriting

log = logging.getLogger(__name__)


def run(
    out: options.OutFile,
    ratings: Annotated[
        list[Path] | None,
        Argument(metavar="[RATINGS]...", help="Tables of ratings or of reports, or folders of Parquet files."),
    ] = None,
    events: options.Events = None,
    model: Annotated[str, Option(metavar="NAME", help=options.MODEL_NAMES)] = "auto",
    settings: Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="A setting of the model.")] = None,
    publications: options.Publications = None,
    items: options.Items = None,
    seed: options.Seed = 0,
    scale: options.Scale = None,
    step: options.Step = None,
    columns: options.Columns = None,
    event_columns: options.Columns = None,
    item_column: options.ItemColumn = None,
    cluster: options.Cluster = None,
) -> None:
    """Marketplace: train a model on ratings, events and publications."""
    refuse_overwriting(out, [*(ratings or ()), events, items, *(publications.glob("*") if publications else ())])
    check_writable(out)
    trained = hushrec.train(
        ratings or None,
        model,
        events=events,
        settings=dict(assignments("--set", settings)),
        publications=publications,
        items=items,
        seed=seed,
        scale=scale,
        step=step,
        columns=columns,
        event_columns=event_columns,
        item_column=item_column,
        cluster=cluster,
    )
    trained.save(out)
    for seller in trained.state.summary.sellers:
        log.info("Seller %s", seller)
    log.info(
        "Wrote %s: %s for %s users and %s items.", out, model, f"{len(trained.users):,}", f"{len(trained.items):,}"
    )
