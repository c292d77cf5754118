"""API keys. Only a hash of each is kept. A key is 256 random bits, so a fast hash is enough."""

import hashlib
import secrets
import time
from collections.abc import Sequence
from enum import StrEnum
from typing import Any

from hushrec.errors import HushrecError, quote
from hushrec.publication import seller_name
from hushrec.web.service.store.database import Database
from hushrec.web.service.store.schema import keys

PREFIX = "hush_"


class Role(StrEnum):
    OPERATOR = "operator"
    SHOP = "shop"
    MONITOR = "monitor"
    SELLER = "seller"
    SHOPPER = "shopper"
    """Has a token, and never a key."""


def digest_of(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()


def create_key(database: Database, role: str | None = None, name: str = "", seller: str | None = None) -> str:
    """The key, which holds its id. By default it is an operator's, or the seller's if one is named."""
    role = (role or (Role.OPERATOR if seller is None else Role.SELLER)).lower()
    if role not in set(Role) - {Role.SHOPPER}:
        raise HushrecError(f"--role is operator, shop, monitor or seller, not {quote(role)}.")
    if (role == Role.SELLER) != (seller is not None):
        raise HushrecError("A seller's key needs --seller NAME, and no other role takes it.")
    key_id = secrets.token_hex(4)
    key = f"{PREFIX}{key_id}_{secrets.token_hex(32)}"
    row = {"id": key_id, "role": role, "name": name if seller is None else seller_name(seller), "created": time.time()}
    with database.write(1, "keys_revision") as write:
        write.connection.execute(keys.insert().values(digest=digest_of(key.encode()), **row))
    return key


def list_keys(database: Database) -> Sequence[Any]:
    return database.read(keys.select().order_by(keys.c.created))


def revoke_key(database: Database, key_or_id: str) -> None:
    key_id = key_or_id.removeprefix(PREFIX).partition("_")[0]
    with database.write(1, "keys_revision") as write:
        if not write.connection.execute(keys.update().where(keys.c.id == key_id).values(revoked=time.time())).rowcount:
            raise HushrecError(f"No key has the id {quote(key_id, 8)}. See hushrec keys list.")
