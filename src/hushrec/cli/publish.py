import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import hushrec
from hushrec.cli import options

log = logging.getLogger(__name__)


def run(
    seller: options.Seller,
    out: options.OutFile,
    ratings: Annotated[
        Path | None, Argument(metavar="[RATINGS]", help="Your review export, or a table of user, item, rating.")
    ] = None,
    events: Annotated[Path | None, Option(metavar="FILE", help="Your order export, or a table of user, item.")] = None,
    catalog: options.Catalog = None,
    products: options.Products = None,
    mapping: options.Mapping = None,
    unmatched: options.Unmatched = None,
    preview: Annotated[bool, Option("--preview", help="Show what would be sent. No privacy is spent.")] = False,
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
    event_columns: options.Columns = None,
    item_column: options.ItemColumn = None,
) -> None:
    """Seller: turn private reviews and orders into figures per item."""
    publication = hushrec.publish(
        ratings,
        seller,
        out=out,
        events=events,
        catalog=catalog,
        products=products,
        mapping=mapping or None,
        unmatched=unmatched or options.beside(ratings or events),
        preview=preview,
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
        event_columns=event_columns,
        item_column=item_column,
    )
    if preview:
        print(publication.to_json(), end="")
        log.info("This is a preview: %s was not written, and no privacy was spent.", out)
    else:
        count = max(len(rows) for rows in (publication.items, publication.picks) if rows is not None)
        log.info("Wrote %s, with %s items. Send the marketplace this file and no other.", out, f"{count:,}")
