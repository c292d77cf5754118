from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import hushrec
from hushrec.cli import options
from hushrec.files import refuse_overwriting


def run(
    model: options.ModelFile,
    pairs: Annotated[Path, Argument(metavar="PAIRS", help="A table of user and item.")],
    rated: options.Rated = None,
    intervals: Annotated[bool, Option("--intervals", help="Add low and high, which hold 90% of ratings.")] = False,
    columns: options.Columns = None,
    output_format: options.Format = None,
    out: options.ResultFile = None,
) -> None:
    """Marketplace: estimate the rating of each user and item."""
    from hushrec.cli.output import emit
    from hushrec.data.catalog import read_pairs

    refuse_overwriting(out, [model, pairs, rated])
    emit(
        [hushrec.load(model).predict(*read_pairs(pairs, columns), rated=rated, intervals=intervals)], output_format, out
    )
