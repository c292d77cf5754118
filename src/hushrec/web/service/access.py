"""Who is calling, and what they may do."""

import time
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from fastapi import Depends, Request
from fastapi.security import HTTPBearer
from itsdangerous import BadData, URLSafeSerializer

from hushrec.web.service.live import Live
from hushrec.web.service.store.database import Refusal
from hushrec.web.service.store.keys import PREFIX, Role, digest_of

OWN_ROLES = (Role.OPERATOR, Role.SHOP)
"""The marketplace's own, which may act for any shopper."""
OUTSIDERS_RATE_LIMIT = 600
_KEYS_STALE_SECONDS = 0.02
_BEARER = HTTPBearer(description="A key from `hushrec keys create`, or a shopper's token.", auto_error=False)


class Caller(NamedTuple):
    role: str
    key_id: str
    name: str
    """A seller's name, or a shopper's user id."""

    def check_is(self, users: Iterable[str]) -> None:
        if self.role == Role.SHOPPER and any(user != self.name for user in users):
            raise Refusal(403, "This token is for another shopper.")

    def check_sells_as(self, seller: str) -> None:
        if self.role == Role.SELLER and seller.casefold() != self.name.casefold():
            raise Refusal(403, "This key is for another seller. The name in the publication must be the key's.")


class Access:
    def __init__(self, live: Live, rate_limit: int) -> None:
        self._live, self._rate_limit = live, rate_limit
        self._signer = URLSafeSerializer(live.database.secret, salt="shopper token")
        self._minute, self._requests = 0, Counter[object]()

    def token_for(self, user: str, maker: Caller, seconds: int) -> str:
        """It ends with the key that made it."""
        return self._signer.dumps([maker.key_id, user, time.time() + seconds])

    def admit(self, authorization: bytes, address: str) -> Caller:
        scheme, _, secret = authorization.partition(b" ")
        secret = secret.strip() if scheme.lower() == b"bearer" else b""
        if time.monotonic() - self._live.refreshed_at > _KEYS_STALE_SECONDS:
            self._live.refresh()
        caller = self._identify(secret)
        # Counted first, so that guessing cannot load the database.
        self._count(
            caller or address, self._rate_limit if caller and caller.role in OWN_ROLES else OUTSIDERS_RATE_LIMIT
        )
        if caller is None and secret:
            self._live.refresh()
            caller = self._identify(secret)
        if caller is None:
            raise Refusal(401, "Send a valid key or token, as in Authorization: Bearer KEY.")
        return caller

    def _identify(self, secret: bytes) -> Caller | None:
        if secret.startswith(PREFIX.encode()):
            key = self._live.keys.get(digest_of(secret))
            return key and Caller(key.role, key.id, key.name)
        try:
            key_id, user, expiry = self._signer.loads(secret)
        except BadData:
            return None
        return Caller(Role.SHOPPER, key_id, user) if key_id in self._live.keys and time.time() < expiry else None

    def _count(self, who: object, limit: int) -> None:
        if (minute := int(time.monotonic() // 60)) != self._minute:
            self._minute, self._requests = minute, Counter()
        self._requests[who] += 1
        if self._requests[who] > (limit := min(limit, self._rate_limit)):
            raise Refusal(429, f"That is over the limit of {limit:,} requests a minute. Send rows in bulk, or wait.")


def allowing(*roles: Role) -> Any:
    """A route's dependency that gives the caller. An operator may do everything."""

    async def caller(request: Request, _: object = Depends(_BEARER)) -> Caller:
        found: Caller = request.scope["caller"]
        if found.role != Role.OPERATOR and found.role not in roles:
            raise Refusal(403, f"The role {found.role} may not do this.")
        return found

    return Depends(caller)
