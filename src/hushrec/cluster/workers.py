"""A connection to a Dask scheduler."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

import distributed

from hushrec import __version__
from hushrec.errors import HushrecError, quote

Future = Any
_WAIT_SECONDS = 20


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
    except (OSError, ValueError, TypeError, RuntimeError):
        raise HushrecError(f"No Dask scheduler answers at {quote(address)}. Give one as tcp://HOST:8786.") from None
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            _check_workers(client, address)
            yield Workers(client)
    except distributed.KilledWorker:
        raise HushrecError("One task ended several workers. Give them more memory, or use smaller files.") from None
    except (CancelledError, distributed.comm.CommClosedError):
        raise HushrecError(f"The scheduler at {quote(address)} went away. Start it, and run again.") from None
    finally:
        client.close()


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_WAIT_SECONDS)
    except TimeoutError:
        raise HushrecError(f"The scheduler at {quote(address)} has no workers. Start some with: dask worker") from None
    versions = client.run(lambda: __import__("hushrec").__version__, on_error="return")
    if odd := [worker for worker, found in versions.items() if found != __version__ and not isinstance(found, OSError)]:
        raise HushrecError(f"The worker {odd[0]} lacks hushrec {__version__}. Install the same release everywhere.")
