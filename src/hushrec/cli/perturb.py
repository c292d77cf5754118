import logging
from typing import Annotated

from typer import Option

import hushrec
from hushrec.cli import options

log = logging.getLogger(__name__)


def run(
    ratings: options.RatingsFile,
    epsilon: Annotated[float, Option(help="The privacy guarantee for each rating; smaller is stronger.")],
    out: options.OutFile,
    mechanism: Annotated[str, Option(metavar="auto|laplace", help="How the noise is drawn.")] = "auto",
    ledger: options.Ledger = None,
    new_ledger: options.NewLedger = False,
    scale: options.Scale = None,
    step: options.Step = None,
    columns: options.Columns = None,
) -> None:
    """Shopper: add noise to ratings before they leave."""
    reports = hushrec.perturb(
        ratings,
        epsilon,
        out=out,
        mechanism=mechanism,
        ledger=ledger,
        new_ledger=new_ledger,
        scale=scale,
        step=step,
        columns=columns,
    )
    log.info("Wrote %s, with %s reports.", out, f"{len(reports):,}")
