from pathlib import Path
from typing import Annotated

from typer import Option

import hushrec


def run(
    out: Annotated[Path, Option(metavar="DIR", help="Where to leave the files.")] = Path("hushrec-demo"),
    serve: Annotated[bool, Option("--serve", help="Then run the service, with a demo shop.")] = False,
    port: Annotated[int, Option(min=1, max=65535, help="With --serve.")] = 8000,
) -> None:
    """Take a generated marketplace through every step."""
    from hushrec.cli.output import print_table, print_words
    from hushrec.demo import run_demo

    if serve:
        from hushrec.web.service import check_free
        from hushrec.web.service.demo import prepare_service

        check_free("127.0.0.1", port)  # an earlier demo may still be serving this folder

    for part in run_demo(out):
        print_words(part) if isinstance(part, str) else print_table(part)
        print()
    if serve:
        database, key = prepare_service(out)
        print(f"The shop is at http://127.0.0.1:{port}/shop. The operator's page takes this key:\n{key}", flush=True)
        hushrec.serve(port=port, database=database, demo_shop=True)
