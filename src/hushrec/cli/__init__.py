"""The command line. A command parses, calls one library function and prints. Heavy imports wait until it runs."""

import atexit
import gc
import logging
import os
import sys
from contextlib import nullcontext
from typing import Annotated

import typer

from hushrec import __version__
from hushrec.cli import (
    audit,
    demo,
    evaluate,
    import_rankings,
    inspect,
    keys,
    perturb,
    predict,
    publish,
    recommend,
    reproduce,
    seller,
    serve,
    similar,
    train,
    upload,
)
from hushrec.errors import HushrecError
from hushrec.progress import show_progress

# Plain help: the styled kind more than doubles start-up time.
app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    demo,
    publish,
    import_rankings,
    seller,
    perturb,
    train,
    predict,
    recommend,
    similar,
    evaluate,
    serve,
    upload,
    inspect,
    audit,
    reproduce,
):
    app.command(command.__name__.rpartition(".")[2].replace("_", "-"))(command.run)
app.add_typer(keys.app, name="keys")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"hushrec {__version__}")
        raise typer.Exit


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a progress bar takes over the stream while it shows.
        print(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage(), file=sys.stderr)


@app.callback()
def _start(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Show only warnings and errors.")] = False,
) -> None:
    """Recommendations for a multi-seller marketplace, without pooling private ratings."""
    log = logging.getLogger("hushrec")
    log.handlers = [_Notes()]
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    context.with_resource(show_progress() if sys.stderr.isatty() and not quiet else nullcontext())


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Importing Numba makes millions of lasting objects. Scanning them, early on and at exit, takes a fifth of a second.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    # Kernels do the parallel work, and idle BLAS threads spin against them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="hushrec")
    except HushrecError as error:
        sys.exit(f"Error: {error}")
    except UnicodeEncodeError:
        sys.exit("Error: an argument is not valid text. Type it in UTF-8.")
    except MemoryError:
        sys.exit("Error: this machine ran out of memory. Use a smaller input, or a machine with more.")
    except OSError as error:
        # Python would try to flush the failed stream again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(f"Error: {error}.")
