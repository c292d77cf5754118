from typing import Annotated

from typer import Option

import hushrec
from hushrec.cli import options
from hushrec.errors import HushrecError
from hushrec.files import refuse_overwriting


def run(
    model: options.ModelFile,
    user: Annotated[list[str] | None, Option(metavar="ID", help="A shopper. May be repeated.")] = None,
    everyone: Annotated[bool, Option("--all", help="Every shopper that the model knows.")] = False,
    rated: options.Rated = None,
    n: options.Length = 10,
    only: options.Only = None,
    exclude: options.Exclude = None,
    where: options.Where = None,
    max_per: options.MaxPer = None,
    include_seen: Annotated[
        bool, Option("--include-seen", help="Also list what the shopper has rated or picked.")
    ] = False,
    explain: Annotated[bool, Option("--explain", help="Add why each item is listed.")] = False,
    cluster: options.Cluster = None,
    output_format: options.Format = None,
    out: options.ResultFile = None,
) -> None:
    """Marketplace: list the best items for shoppers."""
    from hushrec.cli.output import emit

    if everyone == bool(user or rated):
        raise HushrecError("Say whom the lists are for, with one of --user ID, --all and --rated FILE.")
    refuse_overwriting(out, [model, rated, only, exclude])
    filters = options.filters(only, exclude, where, max_per)
    lists = hushrec.load(model).recommend_batches(
        user or None, n, rated=rated, include_seen=include_seen, explain=explain, cluster=cluster, **filters
    )
    emit(lists, output_format, out)
