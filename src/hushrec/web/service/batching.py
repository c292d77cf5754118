"""Plain lists for all the requests that arrived together, in one pass over the model."""

import asyncio
import re
from urllib.parse import unquote_plus

from pydantic_core import to_json

from hushrec.data.ids import clean_id
from hushrec.web.service.bodies import LONGEST_ID
from hushrec.web.service.live import Live

_PLAIN_QUERY = re.compile(rb"(?:n=([1-9]\d?)&)?user=([!-%'-~]+)(?:&n=([1-9]\d?))?")
_Waiting = list[tuple[str, asyncio.Future[bytes | None]]]


def plain_request(query: bytes) -> tuple[str, int] | None:
    """The user and the length, if a query has nothing else."""
    if not (parts := _PLAIN_QUERY.fullmatch(query)):
        return None
    user = clean_id(unquote_plus(parts[2].decode()))
    return (user, int(parts[3] or parts[1] or 10)) if 0 < len(user) <= LONGEST_ID and "\0" not in user else None


class Batcher:
    def __init__(self, live: Live) -> None:
        self._live = live
        self._waiting: dict[int, _Waiting] = {}

    def answer(self, user: str, n: int) -> asyncio.Future[bytes | None]:
        """The response's body, or None if the ordinary route must answer."""
        loop = asyncio.get_running_loop()
        if n not in self._waiting:
            self._waiting[n] = []
            loop.call_soon(self._flush, n)
        self._waiting[n].append((user, future := loop.create_future()))
        return future

    def _flush(self, n: int) -> None:
        waiting = self._waiting.pop(n)
        users = [user for user, _ in waiting]
        try:
            bodies = self._bodies(users, n)
        except Exception:  # the ordinary route meets the same fault, and reports it
            bodies = [None] * len(users)
        for (_, future), body in zip(waiting, bodies, strict=True):
            if not future.done():
                future.set_result(body)

    def _bodies(self, users: list[str], n: int) -> list[bytes | None]:
        if (view := self._live.view()) is None:
            return [None] * len(users)
        lists = dict(zip(users, view.lists(users, n, view.in_stock), strict=True))
        for user, revision in self._live.changed(view, users).items():
            (lists[user],) = view.lists([user], n, view.in_stock, self._live.refitted(view, user, revision))
        return [to_json({"user": user, "model": view.loaded.number, "items": lists[user]}) for user in users]
