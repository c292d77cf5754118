from pathlib import Path
from typing import Annotated

from typer import Option


def run(out: Annotated[Path, Option(metavar="DIR", help="Where to leave the files.")] = Path("hushrec-demo")) -> None:
    """Take a generated marketplace through every step."""
    from hushrec.cli.output import print_table, print_words
    from hushrec.demo import run_demo

    for part in run_demo(out):
        print_words(part) if isinstance(part, str) else print_table(part)
        print()
