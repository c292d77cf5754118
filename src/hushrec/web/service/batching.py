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
        self._waiting: dict[tuple[int, bool], _Waiting] = {}

    def answer(self, user: str, n: int, for_shopper: bool) -> asyncio.Future[bytes | None]:
        """The response's body, or None if the ordinary route must answer."""
        loop = asyncio.get_running_loop()
        if (kind := (n, for_shopper)) not in self._waiting:
            self._waiting[kind] = []
            loop.call_soon(self._flush, kind)
        self._waiting[kind].append((user, future := loop.create_future()))
        return future

    def _flush(self, kind: tuple[int, bool]) -> None:
        waiting = self._waiting.pop(kind)
        users = [user for user, _ in waiting]
        try:
            bodies = self._bodies(users, *kind)
        except Exception:  # the ordinary route meets the same fault, and reports it
            bodies = [None] * len(users)
        for (_, future), body in zip(waiting, bodies, strict=True):
            if not future.done():
                future.set_result(body)

    def _bodies(self, users: list[str], n: int, for_shopper: bool) -> list[bytes | None]:
        if (view := self._live.view()) is None:
            return [None] * len(users)
        allowed = view.narrowed((), (), for_shopper)
        lists = dict(zip(users, view.lists(users, n, allowed), strict=True))
        for user, revision in self._live.changed(view, users).items():
            (lists[user],) = view.lists([user], n, allowed, self._live.refitted(view, user, revision))
        return [to_json({"user": user, "model": view.loaded.number, "items": lists[user]}) for user in users]
