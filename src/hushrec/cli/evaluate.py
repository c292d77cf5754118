from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import hushrec
from hushrec.cli import options


def run(
    ratings: Annotated[Path | None, Argument(metavar="[RATINGS]", help="The marketplace's ratings.")] = None,
    events: options.Events = None,
    publications: options.Publications = None,
    items: options.Items = None,
    out: options.ReportFolder = Path("hushrec-evaluation"),
    model: Annotated[
        list[str] | None, Option(metavar="NAME", help="May be repeated.  [default: auto, baseline, svd]")
    ] = None,
    split: Annotated[str, Option(metavar="random|user|time", help="How rows are held out.")] = "random",
    folds: options.Folds = 5,
    seed: options.Seed = 0,
    simulate_sellers: Annotated[int, Option(metavar="K", help="Deal the training ratings out to K sellers.")] = 0,
    epsilon: Annotated[float, Option(help="The local privacy whose cost to measure.")] = 2.0,
    scale: options.Scale = None,
    step: options.Step = None,
    columns: options.Columns = None,
    event_columns: options.Columns = None,
    item_column: options.ItemColumn = None,
) -> None:
    """Marketplace: compare models, sellers and privacy on your data."""
    from hushrec.cli.output import print_verdict

    report = hushrec.evaluate(
        ratings,
        model,
        events=events,
        publications=publications,
        items=items,
        out=out,
        split=split,
        folds=folds,
        seed=seed,
        simulate_sellers=simulate_sellers,
        epsilon=epsilon,
        scale=scale,
        step=step,
        columns=columns,
        event_columns=event_columns,
        item_column=item_column,
    )
    print_verdict(report.verdict, out)
