"""Progress bars and notes. The library draws no bar until a caller asks for them."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

Step = TypeVar("Step")
_display: ContextVar["Progress | None"] = ContextVar("display", default=None)


@contextmanager
def show_progress() -> Iterator[None]:
    """Draw bars on standard error for the long work done in this block."""
    from rich.console import Console
    from rich.progress import Progress

    display = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
        display.stop()


@contextmanager
def task(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a bar while the block runs, and give the function that advances it."""
    display = _display.get()
    if display is None:
        yield lambda steps: None
        return
    from rich.markup import escape

    bar = display.add_task(escape(description), total=total)
    display.start()
    try:
        yield lambda steps: display.advance(bar, steps)
    finally:
        display.remove_task(bar)
        if not display.tasks:
            display.stop()


def track(steps: Sequence[Step], description: str) -> Iterator[Step]:
    with task(description, len(steps)) as advance:
        for step in steps:
            yield step
            advance(1)


@contextmanager
def quiet() -> Iterator[None]:
    """Hold back the notes of inner runs, which would bury those of the job that repeats them."""
    log = logging.getLogger("hushrec")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


_notes: ContextVar[list[tuple[int, str]] | None] = ContextVar("notes", default=None)


class _Collector(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if (notes := _notes.get()) is not None:
            notes.append((record.levelno, record.getMessage()))


@contextmanager
def collected_notes() -> Iterator[list[tuple[int, str]]]:
    """Gather this thread's notes with their levels, to show them elsewhere. From then on the process prints none."""
    log, notes = logging.getLogger("hushrec"), list[tuple[int, str]]()
    log.handlers = [_Collector()]
    log.setLevel(logging.INFO)
    token = _notes.set(notes)
    try:
        yield notes
    finally:
        _notes.reset(token)
