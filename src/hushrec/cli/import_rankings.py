import logging
from pathlib import Path
from typing import Annotated

from typer import Argument

import hushrec
from hushrec.cli import options

log = logging.getLogger(__name__)


def run(
    file: Annotated[
        Path, Argument(metavar="FILE", help="A table of item, rating and count; a saved page; or a folder of pages.")
    ],
    seller: options.Seller,
    out: options.OutFile,
    catalog: options.Catalog = None,
    products: options.Products = None,
    mapping: options.Mapping = None,
    unmatched: options.Unmatched = None,
    scale: options.Scale = None,
    columns: options.Columns = None,
    item_column: options.ItemColumn = None,
) -> None:
    """Seller: publish rankings that are already public."""
    publication = hushrec.import_rankings(
        file,
        seller,
        out=out,
        catalog=catalog,
        products=products,
        mapping=mapping or None,
        unmatched=unmatched or options.beside(file),
        scale=scale,
        columns=columns,
        item_column=item_column,
    )
    log.info("Wrote %s, with %s items.", out, f"{len(publication.items):,}")
