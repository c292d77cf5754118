import contextlib
import webbrowser
from typing import Annotated

from typer import Option


def run(
    port: Annotated[int, Option(min=0, max=65535, help="[default: any free one]", show_default=False)] = 0,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
) -> None:
    """Seller: publish from a page in your browser. It runs on this computer only."""
    from hushrec.web.seller_page import listen

    server, address = listen(port)
    print(f"The page is at {address}\nKeep this window open while you use it, and press Ctrl+C to stop.", flush=True)
    if browser:
        webbrowser.open(address)
    with contextlib.suppress(KeyboardInterrupt):
        server.serve_forever()
