from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import hushrec
from hushrec.cli import options


def run(
    study: Annotated[str, Argument(metavar="marketplace|local-privacy", help="Which study.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="[default: hushrec-reproduction/STUDY]")] = None,
    folds: options.Folds = 5,
    seed: options.Seed = 0,
) -> None:
    """Run a published study again, and judge its claims."""
    from hushrec.cli.output import print_verdict

    out = out or Path("hushrec-reproduction", study)
    print_verdict(hushrec.reproduce(study, out=out, folds=folds, seed=seed).verdict, out)
