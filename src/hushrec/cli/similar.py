from typing import Annotated

from typer import Option

import hushrec
from hushrec.cli import options
from hushrec.files import refuse_overwriting


def run(
    model: options.ModelFile,
    item: Annotated[list[str], Option(metavar="ID", help="An item. Repeat it for a basket.")],
    n: options.Length = 10,
    only: options.Only = None,
    exclude: options.Exclude = None,
    where: options.Where = None,
    max_per: options.MaxPer = None,
    output_format: options.Format = None,
    out: options.ResultFile = None,
) -> None:
    """Marketplace: list the items most like an item or a basket."""
    from hushrec.cli.output import emit

    refuse_overwriting(out, [model, only, exclude])
    emit([hushrec.load(model).similar(item, n, **options.filters(only, exclude, where, max_per))], output_format, out)
