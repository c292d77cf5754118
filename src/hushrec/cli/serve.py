from typing import Annotated

from typer import Option

import hushrec
from hushrec.cli import options


def run(
    host: Annotated[str, Option(help="Put TLS in front of any address but loopback.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535)] = 8000,
    database: options.Database = None,
    workers: Annotated[int, Option(min=1, max=256, help="Processes that answer requests.")] = 1,
    scale: options.Scale = None,
    step: options.Step = None,
    retrain_hours: Annotated[float | None, Option(help="0 trains on request only.  [default: 24]")] = None,
    rate_limit: Annotated[int | None, Option(help="Requests a minute per key.  [default: 3000000]")] = None,
    allow_origin: Annotated[
        list[str] | None, Option(metavar="URL", help="A shop's origin whose pages may call. May be repeated.")
    ] = None,
) -> None:
    """Marketplace: run the recommendation service."""
    hushrec.serve(
        host,
        port,
        database,
        workers=workers,
        scale=scale,
        step=step,
        retrain_hours=retrain_hours,
        rate_limit=rate_limit,
        allow_origins=[origin.rstrip("/") for origin in allow_origin or ()],
    )
