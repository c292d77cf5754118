"""The ledger: a private, durable record of what has been released, held by one process at a time."""

import hashlib
import logging
import os
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import platformdirs

from hushrec.arrays import Array
from hushrec.container import pack, read_container, unpack
from hushrec.errors import HushrecError
from hushrec.files import LEDGER_FORMAT, PathLike, explain_os_error, write_atomically

log = logging.getLogger(__name__)

FORMAT = LEDGER_FORMAT
VERSION = 1
_WAIT_SECONDS = 600
_REMEDY = "Restore its latest backup. --new-ledger starts afresh, but spends everyone's privacy a second time."


def home() -> Path:
    return Path(os.environ.get("HUSHREC_HOME") or platformdirs.user_data_dir("hushrec")).expanduser()


def seller_ledger_path(seller: str) -> Path:
    name = seller.casefold()
    readable = re.sub(r"[^a-z0-9]+", "-", name).strip("-")[:40]
    return home() / "ledgers" / f"seller-{readable}-{hashlib.sha256(name.encode()).hexdigest()[:8]}.ledger"


def reports_ledger_path() -> Path:
    return home() / "ledgers" / "reports.ledger"


@dataclass
class Ledger:
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    secret: str = field(default_factory=lambda: secrets.token_hex(32), repr=False)
    release: int = 0
    earlier_releases_covered: bool = True
    terms: dict[str, Any] = field(default_factory=dict)
    """What every run must agree on."""
    records: dict[str, Any] = field(default_factory=dict, repr=False)
    """What has been released. Each mode keeps its own."""

    def hold_to(self, terms: Mapping[str, object]) -> None:
        """Fix these terms, or refuse a run that differs from the ones fixed before. None says nothing."""
        for name, value in terms.items():
            if value is not None and self.terms.setdefault(name, value) != value:
                raise HushrecError(
                    f"The ledger fixes the {name} as {self.terms[name]}, and this run has {value}. Files made both "
                    "ways could be combined to reveal more than either promises. Run as before, name another "
                    "ledger for unrelated data with --ledger, or accept that risk with --new-ledger."
                )

    def pseudonyms(self, customers: Iterable[str]) -> Array:
        """Keyed hashes. Two customers who share one are counted as one, which errs on the safe side."""
        key = bytes.fromhex(self.secret)
        digests = (hashlib.blake2b(name.encode(), key=key, digest_size=8).digest() for name in customers)
        return np.frombuffer(b"".join(digests), "<u8")

    def save(self, path: Path) -> None:
        head = {name: value for name, value in vars(self).items() if name != "records"}
        write_atomically(path, pack(FORMAT, VERSION, {"head": head, **self.records}), private=True)


def read_ledger(path: PathLike) -> Ledger:
    records = unpack(read_container(path), path, FORMAT, VERSION, _REMEDY)
    return Ledger(**records.pop("head"), records=records)


@dataclass(frozen=True)
class HeldLedger:
    path: Path
    ledger: Ledger
    replaces: bool

    def commit(self) -> None:
        """Make the ledger durable. Nothing that it records may leave the process before this returns."""
        if self.replaces:
            backup = self.path.with_name(f"{self.path.name}.before-{self.ledger.id}")
            write_atomically(backup, read_container(self.path), private=True)
            log.info("Kept the earlier ledger as %s.", backup)
        self.ledger.save(self.path)


@contextmanager
def hold_ledger(path: PathLike, *, fresh: bool = False) -> Iterator[HeldLedger]:
    """Lock and read a ledger, or start one. The system drops the lock if the process dies."""
    place = Path(path).expanduser().resolve()
    with explain_os_error("lock the ledger", place, "Set HUSHREC_HOME to a folder of your own, or give --ledger."):
        place.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = filelock.FileLock(f"{place}.lock", mode=0o600)
        try:
            lock.acquire(timeout=_WAIT_SECONDS)
        except filelock.Timeout:
            raise HushrecError(f"Another run has held the ledger {place} for ten minutes. Wait for it.") from None
    try:
        exists = place.exists()
        log.info(
            "%s ledger %s. Back it up, and never send it.",
            "Using the" if exists and not fresh else "Starting the new",
            place,
        )
        ledger = read_ledger(place) if exists and not fresh else Ledger(earlier_releases_covered=not fresh)
        yield HeldLedger(place, ledger, replaces=exists and fresh)
    finally:
        lock.release()
