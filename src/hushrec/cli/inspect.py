from pathlib import Path
from typing import Annotated

from typer import Argument

import hushrec


def run(file: Annotated[Path, Argument(metavar="FILE", help="A publication, reports, a model or a ledger.")]) -> None:
    """Say in plain words what a file reveals, and about whom."""
    from hushrec.cli.output import print_words

    print_words(hushrec.inspect(file))
