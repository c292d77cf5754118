import logging
from typing import Annotated

from typer import Option

import hushrec
from hushrec.cli import options

log = logging.getLogger(__name__)


def run(
    ratings: options.RatingsFile,
    seller: options.Seller,
    out: options.OutFile,
    catalog: options.Catalog = None,
    epsilon: Annotated[float | None, Option(help="The privacy guarantee; smaller is stronger.  [default: 3]")] = None,
    delta: Annotated[float | None, Option(help="The slack in that guarantee.  [default: 1e-06]")] = None,
    exact: Annotated[bool, Option("--exact", help="Exact figures, with no noise and no formal guarantee.")] = False,
    min_count: Annotated[
        int | None, Option(help="With --exact, the fewest raters behind a figure.  [default: 5]")
    ] = None,
    ranking: Annotated[
        str | None, Option(metavar="average|reputation", help="With --exact.  [default: average]")
    ] = None,
    pairs: Annotated[bool, Option("--pairs", help="With --exact, also how many customers two items share.")] = False,
    ledger: options.Ledger = None,
    new_ledger: options.NewLedger = False,
    scale: options.Scale = None,
    step: options.Step = None,
    columns: options.Columns = None,
    item_column: options.ItemColumn = None,
) -> None:
    """Seller: turn private ratings into figures per item."""
    publication = hushrec.publish(
        ratings,
        seller,
        out=out,
        catalog=catalog,
        epsilon=epsilon,
        delta=delta,
        exact=exact,
        min_count=min_count,
        ranking=ranking,
        pairs=pairs,
        ledger=ledger,
        new_ledger=new_ledger,
        scale=scale,
        step=step,
        columns=columns,
        item_column=item_column,
    )
    log.info(
        "Wrote %s, with %s items. Send the marketplace this file and no other.", out, f"{len(publication.items):,}"
    )
