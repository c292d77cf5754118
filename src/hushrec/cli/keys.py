import logging
from typing import Annotated

from typer import Argument, Option, Typer

from hushrec.cli import options

log = logging.getLogger(__name__)

app = Typer(no_args_is_help=True, rich_markup_mode=None, help="Marketplace: manage the service's API keys.")


@app.command()
def create(
    role: Annotated[str | None, Option(metavar="operator|shop|monitor|seller", help="[default: operator]")] = None,
    seller: Annotated[str | None, Option(metavar="NAME", help="Make a key for this seller's publication.")] = None,
    name: Annotated[str, Option(help="A label for the list.")] = "",
    database: options.Database = None,
) -> None:
    """Print a new key. It cannot be shown again."""
    from hushrec.web.service.store import keys
    from hushrec.web.service.store.database import Database

    with Database.opened(database) as store:
        print(keys.create_key(store, role, name, seller))
        log.info("Keep this key now: %s has only its hash.", store)


@app.command("list")
def show(database: options.Database = None, output_format: options.Format = None) -> None:
    """List the keys by id."""
    import polars as pl

    from hushrec.cli.output import emit
    from hushrec.web.service.store import keys
    from hushrec.web.service.store.database import Database

    with Database.opened(database) as store:
        rows = [(key.id, key.role, key.name, key.created, key.revoked) for key in keys.list_keys(store)]
    types = dict.fromkeys(("id", "role", "name"), pl.String) | dict.fromkeys(("created", "revoked"), pl.Float64)
    times = pl.from_epoch(pl.col("created", "revoked").cast(pl.Int64)).dt.to_string("%F %RZ")
    emit([pl.DataFrame(rows, types, orient="row").with_columns(times)], output_format)


@app.command()
def revoke(
    key: Annotated[str, Argument(metavar="ID", help="A key or its id.")], database: options.Database = None
) -> None:
    """End a key, and the shoppers' tokens that it made."""
    from hushrec.web.service.store import keys
    from hushrec.web.service.store.database import Database

    with Database.opened(database) as store:
        keys.revoke_key(store, key)
    log.info("Revoked.")
