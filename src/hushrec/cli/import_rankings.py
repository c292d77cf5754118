import logging
from pathlib import Path
from typing import Annotated

from typer import Argument

import hushrec
from hushrec.cli import options

log = logging.getLogger(__name__)


def run(
    file: Annotated[Path, Argument(metavar="FILE", help="A table of item, rating and optionally count.")],
    seller: options.Seller,
    out: options.OutFile,
    catalog: options.Catalog = None,
    scale: options.Scale = None,
    columns: options.Columns = None,
    item_column: options.ItemColumn = None,
) -> None:
    """Seller: publish rankings that are already public."""
    publication = hushrec.import_rankings(
        file, seller, out=out, catalog=catalog, scale=scale, columns=columns, item_column=item_column
    )
    log.info("Wrote %s, with %s items.", out, f"{len(publication.items):,}")
