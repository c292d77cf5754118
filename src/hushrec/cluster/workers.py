"""A connection to a Dask scheduler."""

import logging
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

import distributed

from hushrec import __version__
from hushrec.errors import HushrecError, quote

log = logging.getLogger(__name__)

Future = Any
_WAIT_SECONDS = 20
_WATCH_SECONDS, _MOST_MISSES = 5, 60


class Workers:
    def __init__(self, client: Any) -> None:
        self._client, self._addresses = client, sorted(client.nthreads())
        self.count = len(self._addresses)

    def submit(self, place: int, work: Callable[..., Any], *arguments: Any) -> Future:
        """Work for the same `place` goes to the same worker, for as long as that lives."""
        near = self._addresses[place % self.count]
        return self._client.submit(work, *arguments, pure=False, workers=[near], allow_other_workers=True)

    def share(self, value: Any) -> Future:
        """Send a value once for many tasks. Unlike scattered data, it outlives the worker that holds it."""
        return self._client.submit(_Sealed.open, _Sealed(value), pure=False)

    def gather(self, futures: list[Future]) -> list[Any]:
        return list(self._client.gather(futures))

    def stream(self, work: Callable[..., Any], parts: Iterable[Any], *shared: Any) -> Iterator[Any]:
        """`work(part, *shared)` for each part, in order, with only a few results held at once."""
        sent, running = [self.share(value) for value in shared], deque[Future]()
        for place, part in enumerate(parts):
            running.append(self.submit(place, work, self.share(part), *sent))
            if len(running) > 2 * self.count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


class _Sealed:
    """Dask would search a list or a dict for futures, element by element."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def open(self) -> Any:
        return self._value


@contextmanager
def connect(address: str) -> Iterator[Workers]:
    try:
        client = distributed.Client(address, timeout=_WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise HushrecError(
            f"No Dask scheduler answers at {quote(address)}: {error.__cause__ or error}. "
            "An address looks like tcp://HOST:8786, or tls://HOST:8786."
        ) from None
    finished, deserted = threading.Event(), threading.Event()
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            _check_workers(client, address)
            threading.Thread(target=_watch, args=(client, finished, deserted), daemon=True).start()
            yield Workers(client)
    except distributed.KilledWorker:
        raise HushrecError("One task ended several workers. Give them more memory, or use smaller files.") from None
    except (CancelledError, distributed.comm.CommClosedError, distributed.client.ClosedClientError):
        fate = "lost all its workers. Start some" if deserted.is_set() else "went away. Start it"
        raise HushrecError(f"The scheduler at {quote(address)} {fate}, and run again.") from None
    finally:
        finished.set()
        client.close()


def _watch(client: Any, finished: threading.Event, deserted: threading.Event) -> None:
    """Dask would wait for a new worker for ever, and in silence."""
    misses = 0
    with suppress(Exception):  # the run itself reports a lost scheduler
        while not finished.wait(_WATCH_SECONDS):
            misses = 0 if client.nthreads() else misses + 1
            if misses == 2:
                log.warning("The cluster has no workers left. Waiting up to five minutes for one.")
            if misses == _MOST_MISSES:
                deserted.set()
                client.close()


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_WAIT_SECONDS)
    except TimeoutError:
        raise HushrecError(f"The scheduler at {quote(address)} has no workers. Start some with: dask worker") from None
    versions = client.run(lambda: __import__("hushrec").__version__, on_error="return")
    if odd := [worker for worker, found in versions.items() if found != __version__ and not isinstance(found, OSError)]:
        raise HushrecError(f"The worker {odd[0]} lacks hushrec {__version__}. Install the same release everywhere.")
